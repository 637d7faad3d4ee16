"""Simulated performance intensity functions (Hines & Harte): speech tests for an auditory-nerve model."""
