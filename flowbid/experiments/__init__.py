"""Studies that are made of many runs: plans and comparisons. Both build on `flowbid.sweep`."""
