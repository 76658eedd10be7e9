import torch


class AddQuarter:
    """A trainer whose update is known: it adds a quarter to every weight in each epoch."""

    def train(self, model, inputs, labels, task, rng):
        with torch.no_grad():
            for weights in model.parameters():
                weights += 0.25 * task.epochs
