"""A pretend sound card, mixer and pins, on which an unmodified daemon runs."""
