"""The controller: overlays, flow rules, counters, and the Ryu application that hosts them."""
