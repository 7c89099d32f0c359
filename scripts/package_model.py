"""Copy a run's model into the package: python scripts/package_model.py RUN FILE.safetensors "what it learnt from" """

import sys
from pathlib import Path

from calotype.engine.storage.model_file import encode_model, locate_model, read_model

if __name__ == "__main__":
    run, target, origin = sys.argv[1:]
    header, weights = read_model(locate_model(Path(run)))
    header.origin, header.licence = origin, "Apache-2.0"
    Path(target).write_bytes(encode_model(header, weights))
