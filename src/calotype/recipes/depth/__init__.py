"""Depth completion with CostDCNet (Kam et al., ECCV 2022): colour and sparse depth in, dense depth out."""
