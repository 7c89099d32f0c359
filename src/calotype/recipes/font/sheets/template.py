"""`calotype template font`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from calotype.atomic import write_bytes
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.outputs import check_output
from calotype.recipes.font.glyphs.folders import open_glyphs
from calotype.recipes.font.glyphs.rendering import listed
from calotype.recipes.font.sheets.labels import find_labels
from calotype.recipes.font.sheets.layout import COLUMNS, MOST_PAGES, PDF_SUFFIX, ROWS, paginate
from calotype.recipes.font.sheets.printing import most_telling_first, sheets_pdf

log = logging.getLogger(__name__)


def write_template(characters: Sequence[str], out: Path, content: Path | None, *, overwrite: bool) -> list[str]:
    """Write the PDF, and return each page's characters."""
    if out.suffix.lower() != PDF_SUFFIX:
        raise UsageError(f"Cannot write sheets as {out}. Give --out a name that ends in .pdf.")
    if len(paginate(characters)) > MOST_PAGES:
        most = MOST_PAGES * COLUMNS * ROWS
        raise UsageError(f"{len(characters):,} characters are past the limit of {most:,}. Choose fewer.")
    check_output(out, overwrite=overwrite)
    labels = find_labels(characters, open_glyphs(content) if content else None)
    if lacking := [character for character in characters if character not in labels]:
        problem = (
            f"No installed font has {len(lacking)} of the characters, so their cells could have no label: "
            f"{listed(lacking)}. Name a font that has them with --content."
        )
        if 2 * len(lacking) > len(characters):
            raise CalotypeError(problem)
        log.warning("%s They are left out.", problem)
    pages = paginate(most_telling_first({each: labels[each] for each in characters if each in labels}))
    write_bytes(out, sheets_pdf(pages, labels))
    return pages
