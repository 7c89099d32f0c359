"""Where, and in what precision, networks run."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_map_only

from calotype.engine.runtime.allocator import keep_freed_memory, reserved_heap
from calotype.engine.runtime.cpu_kernels import (
    fast_convolutions,
    fast_forward_convolutions,
    keep_kernels_registered,
    registered_kernels,
)
from calotype.engine.runtime.gpus import lacks_kernels
from calotype.engine.runtime.host import environment, is_tuned
from calotype.engine.runtime.seeding import preserved_generators
from calotype.errors import CalotypeError, UsageError

log = logging.getLogger(__name__)

T = TypeVar("T")

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "fp64": torch.float64}


@dataclass(frozen=True)
class Runtime:
    """A device and a precision. `optimized=False` is plain eager PyTorch, which benchmarks compare with."""

    device: torch.device = torch.device("cpu")  # noqa: RUF009 - immutable
    precision: str = "fp32"
    optimized: bool = True

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> Self:
        """Resolve `auto` to the fastest that the hardware runs natively."""
        chosen = _choose_device(device)
        if precision == "auto":
            precision = _native_precision(chosen)
        if precision not in _DTYPES:
            raise UsageError(f"Unknown precision {precision!r}. Use auto, fp32, bf16 or fp16.")
        return cls(chosen, precision)

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{self.device} ({torch.cuda.get_device_name(self.device)}) in {self.precision}"
        if self.device.type == "cpu":
            threads = torch.get_num_threads()
            return f"cpu ({threads} thread{'s' * (threads > 1)}) in {self.precision}"
        return f"{self.device} in {self.precision}"

    @property
    def dtype(self) -> torch.dtype:
        """The type of weights, inputs and losses. Half precision exists only under `autocast`."""
        return torch.float64 if self.precision == "fp64" else torch.float32

    @property
    def compute_dtype(self) -> torch.dtype:
        return _DTYPES[self.precision]

    def autocast(self) -> torch.autocast:
        half = self.compute_dtype != self.dtype
        return torch.autocast(self.device.type, self.compute_dtype if half else None, enabled=half)

    def fast_cpu_kernels(self) -> AbstractContextManager[None]:
        """Faster ways than PyTorch's own on the CPU. Unlike `autocast`, this should cover the backward pass too."""
        if not self._prepare_cpu():
            return nullcontext()
        if is_tuned():
            keep_kernels_registered()
        return fast_convolutions()

    @contextmanager
    def fast_cpu_inference(self, network: nn.Module) -> Iterator[None]:
        """As `fast_cpu_kernels` where no gradient is taken, and without touching the host's other threads."""
        with ExitStack() as stack:
            if self._prepare_cpu():
                stack.enter_context(fast_forward_convolutions(network))
                stack.enter_context(_kept_memory())
            yield

    def _prepare_cpu(self) -> bool:
        """Return whether our CPU kernels apply. In a tuned process, keep freed memory from now on."""
        applies = self.optimized and self.device.type == "cpu"
        if applies and is_tuned():
            keep_freed_memory()
        return applies

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Take the device and the global random generators for a run, and hand them back as they were."""
        with ExitStack() as stack:
            if self.device.type == "cuda":
                stack.enter_context(torch.cuda.device(self.device.index or 0))
            if self._prepare_cpu():
                stack.enter_context(registered_kernels)  # Once, rather than at every step.
                stack.enter_context(_kept_memory())
            stack.enter_context(preserved_generators(self.device))
            stack.enter_context(torch.enable_grad())
            yield

    @contextmanager
    def gpu_kernels(self, *, deterministic: bool, timed: bool = True) -> Iterator[None]:
        """Let cuDNN time its kernels, in all the memory that is free, or allow only repeatable ones."""
        with ExitStack() as stack:
            if self.device.type == "cuda":
                stack.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
                torch.backends.cudnn.benchmark = timed and not deterministic
                stack.enter_context(self.true_float32())
                if deterministic:
                    stack.enter_context(_deterministic_algorithms())
                    stack.enter_context(sdpa_kernel(SDPBackend.MATH))  # The fused kernels only warn.
            yield

    @contextmanager
    def true_float32(self) -> Iterator[None]:
        """Unless told otherwise, cuDNN rounds a float32 convolution's inputs to the 10 bits of TF32."""
        with ExitStack() as stack:
            if self.device.type == "cuda":
                # The older flag cannot be read once a host has used the newer ones, and the compiler reads it.
                cudnn: Any = torch.backends.cudnn
                for kind in (cudnn.conv, cudnn.rnn):
                    stack.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
                stack.callback(setattr, cudnn, "allow_tf32", cudnn.conv.fp32_precision == "tf32")
                cudnn.allow_tf32 = False
            yield

    def place(self, module: nn.Module, *, channels_last: bool = True) -> None:
        module.to(self.device, self.dtype)
        if channels_last and self.optimized:
            # Module.to(memory_format=...) would refuse the five-dimensional kernels of 3D convolutions.
            for parameter in module.parameters():
                if parameter.ndim == 4:
                    parameter.data = parameter.data.to(memory_format=torch.channels_last)

    def move(self, batch: T) -> T:
        """Bring every tensor in a nested batch to the device. Integer types are kept."""

        def move_one(tensor: Tensor) -> Any:
            dtype = self.dtype if tensor.is_floating_point() else tensor.dtype
            return tensor.to(self.device, dtype, non_blocking=self.device.type == "cuda")

        moved: T = tree_map_only(Tensor, move_one, batch)
        return moved

    def synchronize(self) -> None:
        if self.device.type != "cpu":
            torch.accelerator.synchronize()


def _kept_memory() -> AbstractContextManager[None]:
    return nullcontext() if is_tuned() else reserved_heap()


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _deterministic_algorithms() -> Iterator[None]:
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    workspace = "CUBLAS_WORKSPACE_CONFIG"
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with environment({workspace: os.environ.get(workspace, ":4096:8")}):
            yield
    finally:
        torch.use_deterministic_algorithms(enabled, warn_only=warn_only)


def _choose_device(name: str) -> torch.device:
    if name == "auto":
        name = _fastest_device()
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise UsageError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise CalotypeError(
            f"There is no device {name}: PyTorch sees {torch.cuda.device_count()} CUDA GPUs. "
            "Use --device auto or --device cpu."
        )
    if device.type == "cuda" and (reason := lacks_kernels(device.index or 0)):
        raise CalotypeError(f"{reason} Or use --device cpu.")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise CalotypeError("There is no MPS device here. Use --device auto or --device cpu.")
    return device


def _fastest_device() -> str:
    if torch.cuda.is_available():
        if not (reason := lacks_kernels(0)):
            return "cuda"
        log.warning("Using the CPU. %s", reason)
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _native_precision(device: torch.device) -> str:
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        if major >= 8:
            return "bf16"
        return "fp16" if major == 7 else "fp32"
    if device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()):
        return "bf16"
    return "fp32"
