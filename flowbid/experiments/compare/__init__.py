"""`flowbid compare`: runs and sweeps side by side, as a report."""
