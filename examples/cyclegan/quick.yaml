# Minutes on one CPU core, for the shapes of examples/shapes.py.
steps: 1500
size: 32
batch_size: 4
width: 8
blocks: 3
cycle_weight: 5
generators: {lr: 0.002, schedule: {kind: cosine}}
critics: {lr: 0.002, schedule: {kind: cosine}}
