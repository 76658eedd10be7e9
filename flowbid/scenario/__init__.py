"""Scenarios: their settings, and how they are read from YAML and written to it."""
