import torch

from calotype.nn.augmentation import mirror, shift

IMAGES = torch.rand(2, 3, 16, 16, generator=torch.Generator().manual_seed(0))


def test_a_shift_is_a_window_of_the_reflected_image():
    padded = torch.nn.functional.pad(IMAGES, (1, 1, 1, 1), mode="reflect")
    shifted = shift(IMAGES, torch.tensor([[0.0, 0.99], [0.99, 0.5]]))
    assert torch.equal(shifted[0], padded[0, :, :16, 2:])
    assert torch.equal(shifted[1], padded[1, :, 2:, 1:17])


def test_low_draws_mirror():
    mirrored = mirror(IMAGES, torch.tensor([0.4, 0.6]))
    assert torch.equal(mirrored[0], IMAGES[0].flip(2))
    assert torch.equal(mirrored[1], IMAGES[1])
