"""The little that every package shares: units, seeds, messages, events and the plug-in loader."""

PACKAGES = "bidding", "fl_nodes", "flowbid", "flowbid_core", "sdn_app", "topology"
