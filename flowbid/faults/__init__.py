"""Faults as experiments: the scenario's `events`, and injecting them into either backend."""
