# Eleven consumers, one for each bidder, compete for 100 owners whose label noise they cannot see.
data: {owners: 100, samples: [100, 900], label_noise: [0, 0.1, 0.25, 0.4, 0.6]}
training: {rounds: 3, epochs: 1, learning_rate: 0.05}
market:
  kind: forward
  warmup_sessions: 20
  sessions: 5
  budget: 150
  bidders: [const, rand, bmub, lin, bm, fbs, fbc, rlb, br-linear, br-concave, paced]
