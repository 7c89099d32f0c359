"""How the `painter` generator gets from real content faces to the style of one font."""
