"""LittleGAN: draws faces by attribute, reads attributes from a photo, and edits them."""
