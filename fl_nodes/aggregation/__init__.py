"""How updates are encoded, added up, and turned into the next model."""
