"""The forward market: owners are put up one by one, and many consumers bid for each.

Equation numbers are those of Tang, Yu, Li and Li's paper on BR-FedBidder. Money is whole numbers.
"""
