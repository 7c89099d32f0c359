"""Blind removal of motion blur: DeepDeblur (Nah, Kim and Lee, 2017), NAFNet and a small U-Net."""
