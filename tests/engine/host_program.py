"""A program that uses calotype as a library: python -m tests.engine.host_program FOLDER.

It fails with the first call after which its own state is not as it left it.
"""

import ctypes
import gc
import logging
import multiprocessing
import os
import platform
import random
import signal
import sys
import threading
import warnings
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
import torch
from PIL import Image, ImageFile
from torch.nn.modules import module

TOYS = f"{Path(__file__).with_name('toys.py')}:Dropping"
ON_CPU = {"device": "cpu", "precision": "fp32"}
LOGGERS = ("", "calotype", "calotype.engine.step.batches", "tifffile", "imagecodecs", "PIL")


def malloc_keeps_large_blocks():
    """With the threshold that `main` sets, glibc maps each of them apart from the heap, 16 bytes into a page."""
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    blocks = [libc.malloc(30 << 20) for _ in range(8)]
    for block in blocks:
        libc.free(block)
    return blocks[-1] % 4096 != 16


def logger_state(name):
    logger = logging.getLogger(name)
    return logger.level, logger.propagate, [*logger.handlers], [*logger.filters]


def state():
    return {
        "random": random.getstate(),
        "numpy's random": repr(np.random.get_state()),
        "torch's random": torch.get_rng_state().tolist(),
        "CUDA's random": [each.tolist() for each in torch.cuda.get_rng_state_all()],
        "Pillow": (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, dict(Image.OPEN), dict(Image.EXTENSION)),
        "kernels": [torch._C._dispatch_dump(f"aten::{name}") for name in ("convolution", "convolution_backward")],
        "modes": (torch._C._len_torch_function_stack(), torch._C._len_torch_dispatch_stack()),
        "hooks": {name: len(hooks) for name, hooks in vars(module).items() if name.endswith("_hooks")},
        "malloc": platform.libc_ver()[0] == "glibc" and malloc_keeps_large_blocks(),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count() > 0),
        "logging": [logger_state(name) for name in LOGGERS],
        "warnings": [*warnings.filters],
        "environment": dict(os.environ),
        "signals": {number: signal.getsignal(number) for number in signal.valid_signals()},
        "signal mask": signal.pthread_sigmask(signal.SIG_BLOCK, []),
        "sys": ([*sys.path], sys.stdout, sys.stderr, sys.excepthook, Path.cwd()),
        "start method": multiprocessing.get_start_method(allow_none=True),
        "matplotlib": (dict(dict.items(matplotlib.rcParams)), "matplotlib.pyplot" in sys.modules),
        "threads": (torch.get_num_threads(), [each for each in threading.enumerate() if not each.daemon]),
        "flags": (
            torch.is_grad_enabled(),
            torch.get_default_dtype(),
            torch.are_deterministic_algorithms_enabled(),
            torch.backends.cudnn.benchmark,
            torch.backends.mkldnn.enabled,
            torch.get_float32_matmul_precision(),
            np.geterr(),
        ),
    }


@contextmanager
def unchanged(by):
    before = state()
    yield
    after = state()
    changed = [name for name in before if before[name] != after[name]]
    assert not changed, f"{by} changed {changed}"


def main(folder):
    logging.basicConfig(level=logging.INFO, format="host: %(message)s")
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(-3, 16 << 20)
    gc.freeze()
    Image.init()
    Image.MAX_IMAGE_PIXELS = 100
    Image.new("RGB", (40, 30)).save(folder / "past-the-limit.tif")

    with unchanged("import"):
        import calotype

        for name in calotype.__all__:
            getattr(calotype, name)
    with unchanged("read_rgb"):
        photo = calotype.read_rgb(folder / "past-the-limit.tif")
    with unchanged("train"):
        calotype.train(TOYS, folder, folder / "run", settings={"workers": 1}, **ON_CPU)
    with unchanged("check_recipe"):
        calotype.check_recipe(TOYS, folder)
    with unchanged("load"):
        model = calotype.load(Path(__file__).parents[1] / "formats/1/deblur.safetensors", **ON_CPU)
    with unchanged("predict"):
        model.predict(photo)

    before = state()
    calotype.tune_process()
    calotype.train(TOYS, folder, folder / "tuned", settings={"workers": 0}, **ON_CPU)
    print(*(name for name, value in state().items() if value != before[name]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
