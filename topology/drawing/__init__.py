"""Pictures of a network: where its switches go, and the chart that shows them."""
