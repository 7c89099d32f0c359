"""torchvision's AlexNet. It is no `Download`, because torchvision states only the start of its checksum."""

from pathlib import Path

import torch

from calotype.atomic import atomic_path
from calotype.errors import CalotypeError
from calotype.media.files.limits import MEGABYTE
from calotype.media.weights.downloads import sha256_of
from calotype.media.weights.transfer import TransferFailed, address_to_ask, file_name_of, transfer

_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
_SHA256_START = "7be5be79"
_MOST_BYTES = 234 * MEGABYTE


def fetch_alexnet() -> Path:
    """Return the file's place in torchvision's own cache, downloading it first if it is not there."""
    target = Path(torch.hub.get_dir(), "checkpoints", file_name_of(_URL))
    if target.is_file():
        return target
    try:
        url = address_to_ask(_URL)
        with atomic_path(target) as partial:
            transfer(url, partial, _MOST_BYTES)
            if not sha256_of(partial).startswith(_SHA256_START):
                raise TransferFailed("the file that came has another checksum, and was thrown away")
    except TransferFailed as reason:
        raise CalotypeError(
            f"AlexNet cannot be downloaded: {reason}. Get {_URL} and save it as {target}, "
            "or give its path with --set evaluation.backbone=FILE."
        ) from reason
    return target
