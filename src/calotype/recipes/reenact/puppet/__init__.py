"""One photo of a face, moved by geometry alone. Lengths on a face are in eye distances, outer corner to corner."""
