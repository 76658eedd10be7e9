"""What a user touches: the scenario, the command line, the two backends and the results."""
