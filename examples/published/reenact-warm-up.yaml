# Teaches DPE's encoder to read motion, which the original takes from LIA. Use with --preset paper.
steps: 2000
batch_size: 8
size: 32
validate_every: 200
network: {width: 32}
generator:
  betas: [0.9, 0.99]
loss: {backbone: null, scales: 3, halfway: 0, identity: 0, adversarial: 0}
evaluation: {validation_frames: 84}
