"""The daemon, and the exam that it runs."""
