"""Which GPU can be used, and why not."""

import re

import torch

_WHEELS = "https://pytorch.org/get-started/locally"


def lacks_kernels(index: int) -> str | None:
    """Why this PyTorch cannot run on a GPU that it sees. Kernels for one generation serve its later versions."""
    major, minor = torch.cuda.get_device_capability(index)
    own = 10 * major + minor
    built = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    if not built or any(int(n) <= own and (kind == "compute" or int(n) // 10 == major) for kind, n in built):
        return None
    return (
        f"This PyTorch has no kernels for the {torch.cuda.get_device_name(index)} (capability {major}.{minor}). "
        f"Install a build that has, from {_WHEELS}: those for CUDA 12.6 reach furthest back."
    )


def why_no_gpu() -> str | None:
    """None if there is one to use."""
    if torch.cuda.is_available():
        return lacks_kernels(0)
    if torch.backends.mps.is_available():
        return None
    if torch.backends.mps.is_built():
        return "PyTorch finds no Metal device. That needs Apple silicon and a recent macOS."
    if not torch.backends.cuda.is_built():
        return f"This PyTorch is built without CUDA. For an NVIDIA card, install a CUDA build from {_WHEELS}."
    return (
        f"PyTorch is built for CUDA {torch.version.cuda}, and finds no GPU. If there is one, check that `nvidia-smi` "
        "shows it with that version or a later one, that CUDA_VISIBLE_DEVICES does not hide it, and that a container "
        "was started with --gpus."
    )
