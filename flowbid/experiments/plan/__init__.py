"""`flowbid plan`: the cheapest way to a target quality, found by pilot runs in the simulator."""
