"""Image scores. Each takes N x C x H x W batches and returns one value per image."""

import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision

_BEST_PSNR = 100.0


def l1(output: Tensor, target: Tensor) -> Tensor:
    return (at_least_fp32(output) - at_least_fp32(target)).abs().flatten(1).mean(1)


def mse(output: Tensor, target: Tensor) -> Tensor:
    return (at_least_fp32(output) - at_least_fp32(target)).square().flatten(1).mean(1)


def psnr(output: Tensor, target: Tensor, peak: float = 1.0) -> Tensor:
    """Equal images score 100 dB, so that one of them cannot make a mean infinite."""
    return (10 * torch.log10(peak**2 / mse(output, target))).clamp(max=_BEST_PSNR)


def ssim(output: Tensor, target: Tensor, peak: float = 1.0, *, uniform: bool = False) -> Tensor:
    """SSIM without padding, averaged over positions and channels.

    The window is an 11 x 11 Gaussian of sigma 1.5 with population covariance or, if `uniform`, scikit-image's
    default: a 7 x 7 box with sample covariance. It shrinks to fit smaller images.
    """
    # Centred values keep the variances exact in float32.
    x, y = at_least_fp32(output) / peak - 0.5, at_least_fp32(target) / peak - 0.5
    side = min(7 if uniform else 11, *x.shape[2:])
    offsets = torch.arange(side).to(x) - (side - 1) / 2
    window = torch.ones_like(offsets) if uniform else torch.exp(-offsets.square() / (2 * 1.5**2))
    planes = torch.cat([x, y, x * x, y * y, x * y], 1).flatten(0, 1)[None]  # Few channels would leave vectors idle.
    kernel = (window / window.sum()).expand(planes.shape[1], 1, 1, side)
    with full_precision(x), torch.backends.cudnn.flags(enabled=False):  # cuDNN would round to TF32.
        for axis_kernel in (kernel, kernel.transpose(2, 3)):
            planes = functional.conv2d(planes, axis_kernel, groups=planes.shape[1])
    mean_x, mean_y, xx, yy, xy = torch.unflatten(planes[0], 0, (len(x), -1)).chunk(5, 1)
    correction = side**2 / max(side**2 - 1, 1) if uniform else 1.0
    variances = correction * (xx + yy - mean_x.square() - mean_y.square())
    covariance = correction * (xy - mean_x * mean_y)
    mean_x, mean_y = mean_x + 0.5, mean_y + 0.5
    brightness = (2 * mean_x * mean_y + 0.01**2) / (mean_x.square() + mean_y.square() + 0.01**2)
    return (brightness * (2 * covariance + 0.03**2) / (variances + 0.03**2)).flatten(1).mean(1)


def shift_aligned(output: Tensor, target: Tensor, reach: int = 8) -> tuple[Tensor, Tensor]:
    """Return `target` less a border of twice `reach`, and the window of each `output` that is closest to it.

    Blind deconvolution may leave a result shifted by whole pixels. The reach shrinks to fit small images.
    """
    height, width = target.shape[2:]
    reach = min(reach, height // 8, width // 8)
    rows, columns = height - 4 * reach, width - 4 * reach
    inner = target.narrow(2, 2 * reach, rows).narrow(3, 2 * reach, columns)
    around = output[:, :, reach : height - reach, reach : width - reach]
    exact, truth = around.cpu().double(), inner.cpu().double()
    energies = _correlation(exact.square().sum(1, keepdim=True), torch.ones_like(truth[:, :1]))
    errors = (energies - 2 * _correlation(exact, truth))[:, : 2 * reach + 1, : 2 * reach + 1]
    corners = [divmod(best, 2 * reach + 1) for best in errors.flatten(1).argmin(1).tolist()]
    windows = [
        each.narrow(1, top, rows).narrow(2, left, columns) for each, (top, left) in zip(around, corners, strict=True)
    ]
    return torch.stack(windows), inner


def _correlation(images: Tensor, patterns: Tensor) -> Tensor:
    size = images.shape[2:]
    result: Tensor = torch.fft.irfft2((torch.fft.rfft2(images) * torch.fft.rfft2(patterns, size).conj()).sum(1), size)
    return result
