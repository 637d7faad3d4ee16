"""Simulated patients, who hear the rendered sound."""
