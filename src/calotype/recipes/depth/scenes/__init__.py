"""Generated RGB-D scenes: `places` furnishes a room or a street with `solids`, and `rendering` photographs it."""
