# Few enough hosts and switches to read every flow rule.
network: {topology: gabriel/5/0}
data: {owners: 6}
training: {rounds: 4}
market: {required_samples: 1500}
