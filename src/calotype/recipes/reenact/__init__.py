"""Give a portrait the head pose or the expression of another, by a face mesh or by DPE (Pang et al., CVPR 2023)."""
