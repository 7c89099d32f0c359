"""Other projects' checkpoints, read without running their code."""
