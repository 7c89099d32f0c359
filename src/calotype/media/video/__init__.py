"""Video, streamed frame by frame with its exact timing and its sound."""

from calotype.media.video.decoding import is_video
from calotype.media.video.reading import Frame, VideoReader, frames_at
from calotype.media.video.writing import VideoWriter

__all__ = ["Frame", "VideoReader", "VideoWriter", "frames_at", "is_video"]
