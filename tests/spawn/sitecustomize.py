"""With this folder on PYTHONPATH, every Python process starts its children as Windows and macOS do."""

import multiprocessing

multiprocessing.set_start_method("spawn")
