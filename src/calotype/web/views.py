"""Results as HTML. The browser's own controls work by keyboard, on a phone and with a screen reader."""

import time
import zipfile
from collections.abc import Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from calotype.media.images import read_picture, write_picture
from calotype.media.video.decoding import open_container
from calotype.web.jobs import Job

FILE_ROUTE = "/gradio_api/file="
_PLAYED_SOUND = {"aac", "mp3", "opus", "vorbis", "flac"}


def address(path: Path) -> str:
    return FILE_ROUTE + quote(str(path))


def picture(path: Path, caption: str) -> str:
    return (
        f'<figure><a href="{address(path)}" target="_blank"><img src="{address(path)}" alt="{escape(caption)}"></a>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def side_by_side(*views: str) -> str:
    return f'<div class="side-by-side">{"".join(views)}</div>'


def comparison(job: Job, source: Path, result: Path, divider: int = 50) -> str:
    """`divider` is the percentage that shows the source at first."""
    before, name = job.new_folder() / "before.png", escape(source.name)
    write_picture(before, read_picture(source))  # A browser may not read the source, or not as calotype does.
    return f"""<figure class="comparison"><div style="--divider: {divider}%">
<img src="{address(before)}" alt="{name}, before"><img src="{address(result)}" alt="{name}, after">
<span>Before</span><span>After</span>
<input type="range" value="{divider}" aria-label="The divider between before and after in {name}"
 oninput="this.parentNode.style.setProperty('--divider', this.value + '%')">
</div><figcaption>{name} · Drag across it, or <a href="{address(result)}" target="_blank">open the whole result</a>
</figcaption></figure>"""


def video(job: Job, path: Path) -> str:
    with open_container(path) as container:
        codecs = {track.codec_context.codec.canonical_name for track in container.streams.audio[:1]}
    for codec in codecs - _PLAYED_SOUND:
        job.note(f"Most browsers cannot play {codec.upper()} sound, so the player may be silent. The download has it.")
    return (
        f'<figure><video src="{address(path)}" aria-label="{escape(path.name)}" controls autoplay loop playsinline>'
        "</video><figcaption>A video: click it, or press Space on it, to play and pause.</figcaption></figure>"
    )


def downloads(*paths: Path) -> str:
    links = (
        f'<a href="{address(path)}" download="{escape(path.name)}">Download {escape(path.name)}</a>' for path in paths
    )
    return f'<p class="downloads">{"".join(links)}</p>'


def zipped(job: Job, paths: Sequence[Path], name: str) -> Path:
    with zipfile.ZipFile(target := job.new_folder() / name, "w") as archive:
        for path in paths:
            archive.write(path, path.name)
    return target


def message(text: str, role: str = "status") -> str:
    return f'<p class="message" role="{role}">{escape(text)}</p>'


def outcome(job: Job) -> str:
    notes = [note for note in job.notes if not any(note in error for error in job.errors)]
    return "".join([*(message(error, "alert") for error in job.errors), *map(message, notes), *job.views])


def progress(job: Job) -> str:
    stage = job.stage
    amounts = f' value="{stage.done}" max="{stage.total}"' if stage.total else ""
    text = "Cancelling" if job.is_cancelled else escape(str(stage))
    return f"<label>{text} · {time.monotonic() - job.began:.0f} s so far<progress{amounts}></progress></label>"
