# The default scenario. Every value here is also its key's default.
seed: 0
network:
  topology: topozoo/Abilene
  access: {bandwidth: 100Mbit, delay: 0ms}
  core: {bandwidth: 1Gbit, delay: 0ms}
# data: {dataset: fashion-mnist, samples: 500, validation: 500}
# training: {model: mlp, rounds: 10, epochs: 2, batch_size: 32}
market: {kind: reverse}
