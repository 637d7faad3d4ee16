"""The hearing model, and the tables of it that the daemon looks up."""
