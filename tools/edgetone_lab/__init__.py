"""Offline work: tables, simulation, validation, benchmarks and simulated speech tests."""
