"""The console's parts. Focus is shown in reverse video, so that it survives a monochrome terminal."""
