"""Small pictures and clips for the tests, and measures of them."""

from fractions import Fraction

import av
import numpy as np

BEEP_AT = 0.2


def psnr(first, second):
    assert first.shape == second.shape
    error = np.mean((first.astype(float) - second) ** 2)
    return 10 * np.log10(255**2 / error) if error else np.inf


def gradient(height=32, width=48, dtype=np.uint8):
    """A smooth picture that differs under every turn and mirror."""
    rows, columns = np.meshgrid(np.linspace(0.1, 0.9, height), np.linspace(0.1, 0.9, width), indexing="ij")
    return np.rint(np.dstack([columns, rows, 0.8 - rows * columns / 2]) * np.iinfo(dtype).max).astype(dtype)


def grey_frames(count=12, height=32, width=48):
    """Frame i has the level 20 + 15 i."""
    return [np.full((height, width, 3), 20 + 15 * index, np.uint8) for index in range(count)]


def frame_number(pixels):
    return round((pixels.mean() - 20) / 15)


def make_clip(
    path,
    frames=None,
    *,
    codec="libx264",
    pixels="yuv420p",
    rate=25,
    start=0,
    sound=None,
    sound_lead=0,
    options=None,
    muxer=None,
    adjust=None,
    matrix=None,
    **encoder,
):
    """A clip made with PyAV alone. Its `sound` codec, if any, beeps at BEEP_AT after the first frame."""
    frames = grey_frames() if frames is None else frames
    with av.open(f"file:{path}", "w", container_options=muxer) as output:
        stream = output.add_stream(codec, rate=rate, options=options)
        height, width = frames[0].shape[:2]
        encoder |= {"height": height, "width": width, "pix_fmt": pixels, "thread_count": 1}
        for name, value in encoder.items():
            setattr(stream.codec_context, name, value)
        if adjust:
            adjust(stream)
        track = output.add_stream(sound, rate=48000, layout="stereo") if sound else None
        for index, samples in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(samples, "rgb24" if samples.shape[2] == 3 else "rgba")
            frame = frame.reformat(format=pixels, dst_colorspace=matrix) if matrix else frame
            frame.pts, frame.time_base = round(start * rate) + index, 1 / Fraction(rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
        if track:
            times = np.arange(-sound_lead, len(frames) / rate, 1 / 48000, dtype=float)
            wave = np.sin(times * 6000) * (times >= BEEP_AT) * (times < BEEP_AT + 0.1) / 2
            frame = av.AudioFrame.from_ndarray(np.stack([wave, wave]).astype(np.float32), "fltp", "stereo")
            frame.sample_rate, frame.time_base = 48000, Fraction(1, 48000)
            frame.pts = round((start - sound_lead) * 48000)
            output.mux(track.encode(frame))
            output.mux(track.encode(None))
    return path


def hear(path):
    """The sound's facts as FFmpeg reads them, in seconds from the first frame; None without sound."""
    with av.open(f"file:{path}") as container:
        if not container.streams.audio:
            return None
        origin = next(container.decode(video=0)).time
    with av.open(f"file:{path}") as container:
        frames = list(container.decode(audio=0))
    times = np.concatenate([frame.time + np.arange(frame.samples) / frame.rate for frame in frames]) - origin
    to_mono = av.AudioResampler("fltp", "mono")
    wave = np.concatenate([mono.to_ndarray()[0] for frame in frames for mono in to_mono.resample(frame)])
    return {
        "sample_rate": frames[0].rate,
        "channels": frames[0].layout.nb_channels,
        "start": times[0],
        "duration": times[-1] - times[0],
        "beep_at": times[np.argmax(np.abs(wave) > np.abs(wave).max() / 3)],
    }
