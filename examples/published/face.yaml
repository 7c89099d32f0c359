# LittleGAN and its losses, narrowed for one core. Use with --preset paper.
steps: 12000
batch_size: 16
size: 32
validate_every: 1500
preview_every: 1500
network: {filters: [128, 96, 64, 32, 16]}
generator: {lr: 2.0e-4, ema: 0.998}
discriminator: {lr: 2.0e-4}
adjuster: {lr: 2.0e-4, ema: 0.998}
evaluation: {backbone: timm/resnet18.a1_in1k, backbone_size: 128}
