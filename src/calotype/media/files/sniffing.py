"""What a file holds, where its suffix does not say."""

from pathlib import Path

from calotype.media.files.limits import MAX_FRAME_PIXELS

# Playlists are left out: they would have FFmpeg open whatever files and addresses they name.
FFMPEG_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,asf,flv,ogg,mxf,dv,rm,nut,wtv,gif,apng,"
    "mpegvideo,m4v,h263,h264,hevc,mjpeg,jpeg_pipe,ivf,obu,yuv4mpegpipe",
    "protocol_whitelist": "file",
    "max_pixels": str(MAX_FRAME_PIXELS),
}


def local_address(path: Path) -> str:
    """FFmpeg would take a name such as `12:30.mp4` for a protocol."""
    return f"file:{path.absolute()}"


def holds_picture(path: Path) -> bool:
    import filetype

    try:
        return bool(filetype.is_image(path))
    except OSError:
        return False


def holds_video(path: Path) -> bool:
    import av

    try:
        with av.open(local_address(path), options=FFMPEG_OPTIONS) as container:
            sizes = [stream.codec_context.width for stream in container.streams.video if stream.codec_context]
    except (av.FFmpegError, UnicodeError):
        return False
    return any(sizes) and not holds_picture(path)
