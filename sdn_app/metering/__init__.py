"""What overlays cost: counted by the switches, predicted, and estimated for each bid."""
