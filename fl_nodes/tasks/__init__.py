"""What a model learns to do: its loss, its metrics, and the quality that markets use."""
