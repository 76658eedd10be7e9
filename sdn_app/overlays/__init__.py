"""Overlays: who sends to whom, and who adds."""
