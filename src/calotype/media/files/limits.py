"""How large an input may be. Past a limit a file is refused before memory is set aside for it."""

from calotype.errors import CalotypeError

MEGABYTE = 2**20

MAX_PIXELS = 300_000_000
MAX_FRAME_PIXELS = 100_000_000
MAX_FRAMES = 10_000_000
MAX_TEXT_BYTES = 512 * MEGABYTE
MAX_TABLE_ROWS = 10_000_000
MAX_TABLE_COLUMNS = 10_000
MAX_TABLE_CELLS = 200_000_000
MAX_CHARACTER_LIST_BYTES = 16 * MEGABYTE
MAX_INTRINSICS_BYTES = MEGABYTE
MAX_CLOUD_BYTES = 1024 * MEGABYTE
MAX_YAML_BYTES = MEGABYTE
MAX_YAML_NESTING = 50
MAX_YAML_VALUES = 200_000
# A checkpoint may claim this many times its size on disk, plus the allowance, for tied or compressed weights.
MAX_CHECKPOINT_EXPANSION = 16
CHECKPOINT_ALLOWANCE_BYTES = 64 * MEGABYTE


def check_pixels(width: int, height: int, source: object, limit: int = MAX_PIXELS) -> None:
    if width < 1 or height < 1:
        raise CalotypeError(f"{source} claims a size of {width}x{height} pixels. Save or copy it again.")
    if width * height > limit:
        raise CalotypeError(
            f"{source} claims {width}x{height} pixels, past the limit of {limit // 10**6} megapixels. "
            "Scale it down or cut it into parts."
        )
