"""What runs on hosts: data, models, training, aggregation, and the owner and consumer agents."""
