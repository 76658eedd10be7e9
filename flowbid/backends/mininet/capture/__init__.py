"""Packet capture. Init opens a raw socket at each point, and the launcher writes their frames."""
