"""Reading and writing videos, a frame at a time. FFmpeg gets open files and never their names, which it would take for
URLs or patterns."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from grevy.errors import GrevyError

RATE = 5
"""Frames a second that are taken unless the user says otherwise."""
SLACK = 0.25
"""Seconds by which a whole video may end before its header says, beyond one frame."""

# Playlists, which name other files and hosts, are not among them.
_OPTIONS = {"format_whitelist": "asf,avi,flv,matroska,mov,mpeg,mpegts,ogg", "protocol_whitelist": "none"}
_REMEDY = "Copy it again, or save it as MP4."
_TICKS = 90_000


class Still(NamedTuple):
    """A frame of a video."""

    number: int
    """From 0, among all of the video's frames."""
    time: float
    """Seconds after the first."""
    pixels: np.ndarray
    """(H, W, 3) uint8 RGB as a player shows it: upright, with square pixels."""
    length: float
    """The video's seconds by its header, or 0."""


def read_frames(path: Path, every: int | None = None) -> Iterator[Still]:
    """Each `every`th frame, or `RATE` a second. A damaged video gives all it can, and then raises."""
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_OPTIONS) as video:
            if not video.streams.video or video.streams.best("video").codec_context is None:  # type: ignore[union-attr]
                raise GrevyError(f"{path} has no pictures that can be decoded. {_REMEDY}")
            yield from _taken(path, video, every)
    except (av.FFmpegError, OSError) as error:
        raise GrevyError(f"{path} cannot be read as a video: {error.strerror}. {_REMEDY}") from error


def _decoded(path: Path, video: Any) -> Iterator[tuple[av.VideoFrame, float | None]]:
    """Each frame, with its time if it has one."""
    stream = video.streams.best("video")
    stream.codec_context.thread_type = "AUTO"
    # An AVI has times only in the order of decoding, and FFmpeg shortens its duration to suit a file that was cut off.
    avi, waiting = video.format.name == "avi", deque[float]()
    length = float(stream.frames * stream.time_base) if avi else _length(video)
    reached, good, faults = 0.0, 0, 0
    for packet in video.demux():
        if (stamp := packet.dts if avi or packet.pts is None else packet.pts) is not None:
            reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index != stream.index:
            continue
        try:
            frames = packet.decode()
        except av.FFmpegError:
            faults += 1
            continue
        if avi and stamp is not None:
            waiting.append(float(stamp * packet.time_base))
        for frame in frames:
            good, faults = good + 1, faults + frame.is_corrupt
            yield frame, waiting.popleft() if waiting else frame.time
    if not good:
        raise GrevyError(f"{path} has no pictures that can be decoded. {_REMEDY}")
    if reached + _step(stream) + SLACK < length:
        raise GrevyError(f"{path} breaks off after {reached:.1f} of its {length:.1f} s. {_REMEDY}")
    if faults:
        raise GrevyError(f"{path} has {faults:,} damaged frame{'s' * (faults > 1)}. {_REMEDY}")


def _taken(path: Path, video: Any, every: int | None) -> Iterator[Still]:
    stream, first, time, due = video.streams.best("video"), None, 0.0, 0
    for number, (frame, stamp) in enumerate(_decoded(path, video)):
        if stamp is None:
            time += _step(stream) * (number > 0)
        else:
            first = stamp - time if first is None else first
            time = max(stamp - first, time)
        slot = math.floor(time * RATE + 0.01)  # times are rounded, so one may come a little early
        if number % every == 0 if every else slot >= due:
            due = slot + 1
            yield Still(number, time, _shown(frame, stream.sample_aspect_ratio or 1), _length(video))


def _length(video: Any) -> float:
    return (video.duration or 0) / av.time_base


def _step(stream: Any) -> float:
    return 1 / float(stream.guessed_rate or 25)


def _shown(frame: av.VideoFrame, stretch: Fraction | int) -> np.ndarray:
    pixels = frame.to_ndarray(format="rgb24", width=round(frame.width * stretch), height=frame.height)
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


@contextmanager
def writing_video(path: Path) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Give a function that takes an (H, W, 3) RGB picture and its time in seconds, for an H.264 MP4 at `path`. All
    pictures get the size of the first, rounded up to even numbers."""
    with path.open("w+b") as file, av.open(file, "w", format="mp4") as video:
        # Without B-frames, the file's duration is right at any uneven times.
        stream = video.add_stream("libx264", RATE, {"crf": "20", "preset": "veryfast", "bf": "0"})
        codec, last = stream.codec_context, -1
        codec.pix_fmt, codec.colorspace, codec.time_base = "yuv420p", 1, Fraction(1, _TICKS)  # 1 is BT.709

        def add(picture: np.ndarray, time: float) -> None:
            nonlocal last
            if last < 0:
                codec.height, codec.width = (side + side % 2 for side in picture.shape[:2])
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame = frame.reformat(codec.width, codec.height, "yuv420p", dst_colorspace="ITU709")
            frame.time_base = codec.time_base
            frame.pts = last = max(round(time * _TICKS), last + 1)
            video.mux(stream.encode(frame))

        yield add
        video.mux(stream.encode())
