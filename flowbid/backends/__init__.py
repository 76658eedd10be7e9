"""The two ways to run the agents: in Mininet, and in the simulator."""
