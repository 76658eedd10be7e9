"""The reverse market: one consumer, and owners that bid to be hired, every round.

Equation numbers are those of Seo, Niyato and Elmroth, "Auction-based Federated Learning using
Software-defined Networking for resource efficiency".
"""
