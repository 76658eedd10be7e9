"""Fashion-MNIST as a Flower app."""
