"""A Flower app as the trainer. Only `trainer` can be imported without flwr."""
