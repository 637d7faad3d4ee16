"""The technician's console and commands."""
