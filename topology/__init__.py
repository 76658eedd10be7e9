"""The network as data (graphs, placement, routes), and its realisation in Mininet."""
