"""Carrying a clip's sound into a new file, a packet at a time."""

import logging
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from calotype.media.video.decoding import open_container

log = logging.getLogger(__name__)

_MP4_CODECS = ("aac", "mp3", "ac3", "eac3", "alac")
# What each container's players accept as it is. Anything else is encoded as the first in the row.
_CODECS = {
    "mp4": _MP4_CODECS,
    "mov": (*_MP4_CODECS, "pcm_s16le", "pcm_s16be", "pcm_s24le", "pcm_s24be"),
    "matroska": ("flac", *_MP4_CODECS, "opus", "vorbis", "mp2", "dts"),
    "webm": ("opus", "vorbis"),
}
_LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}
_BITS_PER_CHANNEL_SECOND = 96_000
# Encoders start a little before the first frame; that much is no reason to delay the picture.
_PRIMING = Fraction(1, 10)


class Sound:
    """Adds every sound track of `source` to `output`, keeping its place against the frame at `start`."""

    def __init__(self, source: Path, start: Fraction, output: Any) -> None:
        self._output = output
        self._targets: dict[int, Any] = {}
        self._encoded: set[int] = set()
        with open_container(source) as container:
            starts = [start]
            for track in container.streams.audio:
                decoder = track.codec_context
                if decoder is None or not (decoder.sample_rate and decoder.channels):
                    log.warning("%s: sound track %d cannot be decoded and is left out.", source, track.index)
                    continue
                self._add(track)
                if track.start_time is not None:
                    starts.append(track.start_time * track.time_base)
            if container.streams.subtitles:
                log.warning("%s: its subtitles are left out of the result.", source)
        zero = min(starts) if start - min(starts) > _PRIMING else start
        self.lead = start - zero
        """How long the sound plays before the first frame."""
        self._packets = self._read(source, zero)
        self._reached: Fraction | None = None

    def write_until(self, time: Fraction | None) -> None:
        """Write the sound up to `time` in the output, or all that is left."""
        while time is None or self._reached is None or self._reached <= time:
            packet = next(self._packets, None)
            if packet is None:
                return
            self._reached = packet.pts * packet.time_base
            self._output.mux(packet)

    def close(self) -> None:
        self._packets.close()

    def _add(self, track: Any) -> None:
        codecs = _CODECS[self._output.format.name]
        decoder = track.codec_context
        if decoder.codec.canonical_name in codecs:
            target = self._output.add_stream_from_template(track)
        else:
            codec = "libopus" if codecs[0] == "opus" else codecs[0]
            rate = 44100 if decoder.sample_rate == 44100 and codec != "libopus" else 48000
            target = self._output.add_stream(codec, rate=rate, layout=_LAYOUTS.get(decoder.channels, "stereo"))
            encoder = target.codec_context
            encoder.bit_rate = _BITS_PER_CHANNEL_SECOND * encoder.channels
            self._encoded.add(track.index)
        if track.language:
            target.metadata["language"] = track.language
        self._targets[track.index] = target

    def _read(self, source: Path, zero: Fraction) -> Generator[Any, None, None]:
        if not self._targets:
            return
        with open_container(source) as container:
            latest: dict[int, int] = {}
            for packet in container.demux([container.streams[index] for index in self._targets]):
                index = packet.stream.index
                if packet.size and packet.pts is not None:
                    stamp = packet.pts - round(zero / packet.time_base)
                    # Muxers refuse a stamp that does not rise.
                    packet.pts = packet.dts = latest[index] = max(stamp, latest.get(index, stamp - 1) + 1)
                if index in self._encoded:
                    yield from _encode(packet, self._targets[index])
                elif packet.size and packet.pts is not None:
                    packet.stream = self._targets[index]
                    yield packet
            for index in self._encoded:
                yield from self._targets[index].encode(None)


def _encode(packet: Any, target: Any) -> Iterator[Any]:
    for frame in packet.decode():
        yield from target.encode(frame)
