# Minutes on one CPU core: a narrow network, small crops, and a small backbone.
steps: 3000
size: 64
batch_size: 8
validate_every: 500
network:
  options: {num_feat: 32, num_conv: 4}
loss:
  l1_only_steps: 2300
  backbone: timm/resnet18.a1_in1k
  critic_width: 16
generator:
  lr: 0.002
  ema: 0.98
  schedule: {kind: milestones, milestones: [1800], gamma: 0.25}
discriminator:
  lr: 0.001
