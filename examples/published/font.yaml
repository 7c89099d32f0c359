# FsFont and its losses, narrowed for one core. Use with --preset paper.
steps: 5000
batch_size: 8
size: 64
validate_every: 500
preview_every: 500
save_every: 500
network: {width: 8, heads: 4}
generator:
  lr: 2.0e-3
  ema: 0.98
  schedule: {every: 1500, gamma: 0.5}
discriminator: {width: 8}
loss: {l1: 20} # At the published 0.1, a short run draws one shape for every character.
data: {restyle: 1.0}
evaluation: {fonts: 4, characters: 20, backbone: null}
