"""The default method: a screen that checks the listener, and a search that allows for the ear."""
