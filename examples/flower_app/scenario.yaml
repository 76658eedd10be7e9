# The Flower app in this folder, with 10 of 100 owners in each round. Each trains on 480 images.
data: {owners: 100}
training:
  trainer: {use: flower, app: ., config: {local-epochs: 1}}
  rounds: 5
market: {required_samples: 4800}
