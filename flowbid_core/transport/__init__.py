"""An agent on a real network: its event loop, its connections and its multicasts."""
