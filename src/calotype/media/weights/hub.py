"""Files from the Hugging Face hub."""

import logging
import re
from pathlib import Path

from calotype.errors import CalotypeError, UsageError
from calotype.media.weights.transfer import TIMEOUT_SECONDS

log = logging.getLogger(__name__)

PREFIX = "hf:"
_ADDRESS = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/([^\\]*))?")


def split_address(address: str) -> tuple[str, str | None]:
    """Return the repository and the file, if any, of `hf:OWNER/REPO[/FILE]`."""
    match = _ADDRESS.fullmatch(address.removeprefix(PREFIX))
    if not match or ".." in address.split("/") or "//" in address:
        raise UsageError(f"{address} should be hf:OWNER/REPO or hf:OWNER/REPO/FILE.")
    return match[1], match[2] or None


def download(repository: str, filename: str) -> Path:
    """Return the file's place in the hub's cache, fetching it first if it is not there."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        url = hf_hub_url(repository, filename)
    except HFValidationError as error:
        raise UsageError(f"{repository} cannot be a repository of the hub: {error}") from None
    cached = try_to_load_from_cache(repository, filename)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # Asked once by itself, because a download retries an unreachable hub for a long time.
        get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
        log.info("Downloading %s.", repository)
        return Path(hf_hub_download(repository, filename))
    except Exception as error:  # The hub's client raises its HTTP library's errors, which vary by version.
        reason = str(error).strip().partition("\n")[0].partition(" (Request ID")[0] or type(error).__name__
        raise CalotypeError(
            f"{repository} cannot be downloaded ({reason}). Check the name and the connection, "
            f"or get {url} by hand, save it anywhere and give its path."
        ) from error
