"""Every stored format: model files, checkpoints, run folders, prepared data and ONNX."""
