"""The font recipe's flags for `prepare`, `template` and `predict`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands
from calotype.errors import CalotypeError, UsageError
from calotype.recipes.font.glyphs.character_sets import SETS
from calotype.recipes.font.models import MODELS

_SETS_HELP = f"a text file, or sets joined by commas: {', '.join(SETS)}"
_DECOMPOSITION_HELP = "a table of each character's parts, such as cjk-decomp.txt, to choose references by"


class FontCommands(Commands):
    summary = "draw a whole font from about a hundred glyphs"
    models = MODELS

    def add_prepare_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "sources", nargs="+", type=Path, metavar="FONT_OR_FOLDER", help="fonts, or folders of fonts or glyph images"
        )
        add("--content", type=Path, required=True, metavar="FONT", help="the plain font that glyphs start from")
        add("--holdout", type=Path, action="append", default=[], metavar="FONT", help="a font kept for testing")
        add("--characters", metavar="SET|FILE", help=f"{_SETS_HELP} (default: all)")
        add("--unseen", type=Path, metavar="FILE", help="characters kept for testing (default: each fifth)")
        add("--decomposition", type=Path, metavar="FILE", help=_DECOMPOSITION_HELP)
        add("--size", type=int, default=128, metavar="N", help="the side of the stored glyphs (default: 128)")

    def prepare(self, arguments: Namespace) -> None:
        from calotype.recipes.font.glyphs.characters import choose_characters, read_characters
        from calotype.recipes.font.preparation import Request, prepare

        if not 16 <= arguments.size <= 1024:
            raise UsageError(f"--size cannot be {arguments.size}. Give 16 to 1024 pixels.")
        request = Request(
            sources=arguments.sources,
            content=arguments.content,
            holdout=arguments.holdout,
            characters=arguments.characters and choose_characters(arguments.characters),
            unseen=arguments.unseen and read_characters(arguments.unseen),
            decomposition=arguments.decomposition,
            size=arguments.size,
        )
        references, failures = prepare(request, arguments.out, overwrite=arguments.overwrite)
        print(f"Wrote {arguments.out}. For a new font, draw these {len(references)} glyphs:")
        print(f"{''.join(references)}\nThey are also in references.txt and references.png there.")
        if failures:
            raise CalotypeError("\n  ".join([f"{len(failures)} file(s) were left out:", *failures]))

    def add_template_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--characters", default="latin", metavar="SET|FILE", help=f"{_SETS_HELP} (default: latin)")
        add("--content", type=Path, metavar="FONT", help="the font of the labels (default: any that is installed)")

    def template(self, arguments: Namespace) -> None:
        from calotype.recipes.font.glyphs.characters import choose_characters
        from calotype.recipes.font.sheets.template import write_template

        characters = choose_characters(arguments.characters)
        pages = write_template(characters, arguments.out, arguments.content, overwrite=arguments.overwrite)
        print(f"Wrote {len(pages)} page(s) to {arguments.out}. Print and fill in as many as you like, and then give")
        print("photos or scans of them to `calotype predict font --references`.")

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "--references",
            type=Path,
            required=True,
            metavar="DIR|FONT",
            help="sheets, 字.png files, or a font",
        )
        add("--content", type=Path, metavar="DIR|FONT", help="the plain glyphs (default: those inside the model)")
        add("--mapping", type=Path, metavar="JSON", help="each character's references")
        add("--decomposition", type=Path, metavar="FILE", help=_DECOMPOSITION_HELP)
        add("--text", metavar="CHARACTERS", help="what to draw (default: all that suits the references)")
        add("--characters", metavar="SET|FILE", help=f"more to draw: {_SETS_HELP}")
        add("--drop", default="", metavar="CHARACTERS", help="glyphs of yours to leave out, such as badly read ones")
        add("--fit-steps", type=int, metavar="N", help="how long the default model learns your style (default: 600)")
        add("--name", metavar="NAME", help="the family name of a .ttf, .woff2 or .ufo (default: its file name)")
        add("--specimen", type=Path, metavar="IMAGE", help="also write a specimen sheet")

    def predict(self, model: Any, arguments: Namespace) -> None:
        from calotype.recipes.font.files import Results
        from calotype.recipes.font.glyphs.characters import choose_characters
        from calotype.recipes.font.planning import make_plan

        results = Results(arguments.out, arguments.specimen, arguments.name)
        text = arguments.text
        if arguments.characters:
            text = " ".join([text or "", *choose_characters(arguments.characters)])
        plan = make_plan(
            model,
            arguments.references,
            text,
            content=arguments.content,
            mapping=arguments.mapping,
            decomposition=arguments.decomposition,
            for_font=results.write_font is not None,
            fit_steps=arguments.fit_steps,
            drop=arguments.drop,
        )
        results.check(plan, overwrite=arguments.overwrite)
        results.write(model.typeface(plan))
        print(f"Drew {len(plan.mapping):,} glyph(s) into {arguments.out}")
        if plan.faults:
            raise CalotypeError("\n  ".join([f"{len(plan.faults)} file(s) could not be read:", *plan.faults]))
