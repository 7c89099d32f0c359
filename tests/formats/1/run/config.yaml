steps: 4
epochs: null
batch_size: 4
accumulate: 1
size: 16
seed: 0
workers: 0
cache_megabytes: 1024
validate_every: 10 epochs
validation_share: 0.05
preview_every: null
save_every: 2
save_minutes: 10.0
keep_last: 3
keep_every: null
max_skipped_steps: 5
deterministic: false
channels_last: true
init_optimizers: false
copy_code: false
network:
  kind: published
  width: 2
  scales: 2
  blocks: 1
  kernel_size: 3
  encoder_blocks: [1, 1, 1, 28]
  middle_blocks: 1
  decoder_blocks: [1, 1, 1, 1]
generator:
  optimizer: adam
  lr: 0.0001
  betas: [0.9, 0.999]
  eps: 1.0e-08
  momentum: 0.9
  weight_decay: 0.0
  schedule:
    kind: milestones
    warmup: null
    gamma: 0.5
    every: null
    milestones: [500 epochs, 750 epochs, 900 epochs]
    patience: 10
    floor: 0.0
  clip_norm: null
  clip_value: null
  ema: 0.5
discriminator:
  optimizer: adam
  lr: 0.0001
  betas: [0.9, 0.999]
  eps: 1.0e-08
  momentum: 0.9
  weight_decay: 0.0
  schedule:
    kind: milestones
    warmup: null
    gamma: 0.5
    every: null
    milestones: [500 epochs, 750 epochs, 900 epochs]
    patience: 10
    floor: 0.0
  clip_norm: null
  clip_value: null
  ema: null
loss:
  terms: 1*L1+0.01*MSE+0.1*PSNR+1*ADV
data:
  blurred_folder: null
  sharp_folder: null
  flips: true
  colours: true
  noise: 2.0
  shake: 7
  synthetic_share: 0.5
evaluation:
  ensemble: false
  int8: false
  unsharp_sigma: 8.0
  unsharp_amount: 0.1
