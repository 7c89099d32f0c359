"""A run's scalars and previews as TensorBoard's events."""

import time
from typing import Any, BinaryIO

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

EVENT_FILES = "events.out.tfevents.*.calotype"


def new_file_name() -> str:
    return EVENT_FILES.replace("*", str(time.time_ns()))


class EventWriter:
    """Writes to a file that the caller opens and flushes, and so can cut back on a resume."""

    def __init__(self, file: BinaryIO, first_step: int) -> None:
        self._records = RecordWriter(file)
        self._write(0, file_version="brain.Event:2")
        # Tells a TensorBoard that is already watching to forget the steps that were cut off.
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def add_scalars(self, step: int, scalars: dict[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._write(step, summary=Summary(value=values))

    def add_image(self, step: int, tag: str, png: bytes, height: int, width: int) -> None:
        image = Summary.Image(height=height, width=width, colorspace=3, encoded_image_string=png)
        self._write(step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def _write(self, step: int, **content: Any) -> None:
        self._records.write(Event(wall_time=time.time(), step=step, **content).SerializeToString())
