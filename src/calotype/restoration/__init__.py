"""What any model that turns one image into another needs."""
