# CostDCNet and its L1 loss, narrowed for one core. Use with --preset paper.
steps: 3000
batch_size: 4
size: 96
validate_every: 250
preview_every: 500
network:
  image_widths: [16, 24, 32]
  point_widths: [8, 16, 16]
  features: 8
  volume_widths: [16, 16, 32, 32]
generator:
  lr: 2.0e-3
  schedule: {every: 750}
data: {crop: random, depth_scale: [0.8, 1.8]}
