"""DPE (Pang et al., CVPR 2023): give a portrait the head pose or the expression of another."""
