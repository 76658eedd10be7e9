"""Sweeps: a grid of settings and seeds, each an ordinary run, gathered into tables.

`definition` reads a `grid.Sweep`, `job` checks its cells, `local` or `cluster` runs each in a
`worker`, `store` holds the run folders, and `table` summarises them. `run` joins these.
"""
