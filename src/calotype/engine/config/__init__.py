"""Settings, and how presets, files and flags resolve into them."""
