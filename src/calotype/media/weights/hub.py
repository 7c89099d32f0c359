"""Files from the Hugging Face hub."""

import logging
from pathlib import Path

from calotype.errors import CalotypeError

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 20


def download(repository: str, filename: str) -> Path:
    """Return the file's place in the hub's cache, fetching it first if it is not there."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, filename), str):
        return Path(cached)
    try:
        # Asked once by itself, because a download retries an unreachable hub for a long time.
        get_hf_file_metadata(hf_hub_url(repository, filename), timeout=_TIMEOUT_SECONDS)
        log.info("Downloading %s.", repository)
        return Path(hf_hub_download(repository, filename))
    except Exception as error:  # The hub's client raises its HTTP library's errors, which vary by version.
        reason = str(error).strip().partition("\n")[0].partition(" (Request ID")[0] or type(error).__name__
        raise CalotypeError(f"{repository} cannot be downloaded ({reason}). Check the connection.") from error
