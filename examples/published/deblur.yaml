# DeepDeblur and its L1 loss, narrowed for one core. Use with --preset paper.
steps: 11000
batch_size: 4
size: 96
validate_every: 1000
preview_every: 1000
network: {width: 16, blocks: 4}
generator:
  lr: 1.0e-3
  schedule: {warmup: 50, milestones: [5500, 8250, 9900]}
data: {synthetic_share: 0.3}
