# DPE and its losses, narrowed for one core, with ResNet-18 in the place of VGG-19.
# Use with --preset paper, and --init from a run of reenact-warm-up.yaml.
steps: 1200
batch_size: 6
size: 32
validate_every: 150
preview_every: 300
network: {width: 32}
generator:
  schedule: {kind: cosine, warmup: 50}
loss: {backbone: timm/resnet18.a1_in1k, scales: 3}
evaluation: {validation_frames: 84}
