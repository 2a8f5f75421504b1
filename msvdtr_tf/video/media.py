"""Opens a video or an image with FFmpeg, and decodes its frames with their times."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from PIL import Image, ImageOps
from PIL.WebPImagePlugin import WebPImageFile

from msvdtr_tf.config import MAX_PIXELS
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.video.images import is_tiff
from msvdtr_tf.video.inputs import (
    Damage,
    FrameLimit,
    MemoryClip,
    UnreadableClip,
    open_file,
    refuse,
)
from msvdtr_tf.video.timecode import mpeg2_timecode
from msvdtr_tf.video.timeline import (
    JOINABLE_FORMATS,
    SHORTEST_LOSS,
    UNREADABLE,
    Clock,
    Index,
    Scan,
    Span,
    Timeline,
)

_FALLBACK_WEBP_MILLISECONDS = 100  # for a frame that states no duration, as in browsers
# These formats can also hold animations. Such a file counts as an image if it has one frame.
_IMAGE_ENDINGS = {".gif", ".apng", ".png", ".avif", ".heic", ".heif", ".ico", ".webp"}
_FORMATS_WITH_A_DURATION = ("matroska,webm", "flv", "asf", "mxf", "rm")
# PyAV 18 refuses a file with a tag that is not UTF-8 unless told otherwise. PyAV 19 accepts such a
# file, and no longer has the argument.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)


class Media:
    """The video stream of an open file.

    Attributes:
        first_key_frame: The time of the first key frame that was read.
        faults: The stretches since then in which the decoder reported errors.
        is_joinable: Whether files of its format are joined byte for byte, so that times may repeat.
        pixel_aspect: How many times as wide as high a player shows each pixel.
    """

    is_joinable = False
    pixel_aspect = 1.0

    def __init__(self, file: BinaryIO, container: InputContainer, limit: FrameLimit, index: Index):
        streams = [
            stream
            for stream in container.streams.video
            if Disposition.attached_pic not in stream.disposition  # a song's cover
        ]
        if not streams:
            raise UnreadableClip("it has no video stream")
        if sum(Disposition.dependent in stream.disposition for stream in streams) > 1:
            raise UnreadableClip("it is stored in tiles, as phones store HEIC; convert it to JPEG")
        self._file, self._container, self._index = file, container, index
        self._stream = max(streams, key=lambda stream: Disposition.default in stream.disposition)
        if self._stream.codec_context is None:
            raise UnreadableClip("FFmpeg has no decoder for its video")
        self._decoder, self._limit = self._stream.codec_context, limit
        refuse(limit.check_size(self._decoder.width, self._decoder.height))
        self._decoder.options = limit.decoder_options()
        self._decoder.thread_count = 1  # several clips are decoded at once instead
        self._clock = Clock.of(container, self._stream)
        self.is_joinable = container.format.name in JOINABLE_FORMATS
        self.pixel_aspect = float(self._stream.sample_aspect_ratio or 1)
        self._skip_until: Fraction | None = None
        self._position = 0
        self.first_key_frame: Fraction | None = None
        self.faults: list[Span] = []

    def damage(self) -> list[Damage]:
        """Return the faults so far that are too long to pass for a glitch."""
        lost = (span for span in self.faults if span.end - span.start > SHORTEST_LOSS)
        return [Damage.between(*span, UNREADABLE) for span in lost]

    def scan(self, ending: str) -> Timeline | None:
        """Read through the file for its timeline. A still image has none."""
        # Only its ending tells a stream of JPEGs from one JPEG.
        if self._container.format.name.endswith("_pipe") and ending not in (".mjpeg", ".mjpg"):
            return None
        scan = Scan(self._file, self._container, self._stream)
        if scan.frames == 1 and ending in _IMAGE_ENDINGS:
            return None
        return scan.timeline(self._stated_duration(), self._timecode(scan.index))

    def seek(self, seconds: Fraction) -> None:
        """Move to about `seconds`, if the format allows it. This may pass the last key frame."""
        if self._index.opening:
            # An encoder describes itself there only, and the decoder adapts to its known bugs.
            self._decode_packet(av.Packet(self._index.opening))
            self._decoder.flush_buffers()
        with suppress(av.FFmpegError, OverflowError):
            if not self._index.restarts:
                ticks = self._clock.first_tick + int(seconds / self._clock.tick)
                self._container.seek(ticks, stream=self._stream)
            elif passed := bisect_right(self._index.key_frames, seconds, key=itemgetter(0)):
                # FFmpeg's own search by time could land in any of the pieces.
                self._skip_until, position = self._index.key_frames[passed - 1]
                if self.is_joinable:
                    self._container.seek(position, unsupported_byte_offset=True)
                    self._position = position

    def frames(self) -> Iterator[tuple[Span, av.VideoFrame]]:
        """Yield each frame that decodes, in order, with the time that it is on screen."""
        previous = None
        for frame in self._decode():
            refuse(self._limit.check_size(frame.width, frame.height))
            pts = self._clock.first_tick if frame.pts is None else frame.pts
            shown = self._clock.span(pts, frame.duration)
            if previous and shown.start <= previous.start:
                # Raw streams have no times, and AVI jumbles them.
                shown = Span(previous.end, previous.end + shown.end - shown.start)
            if frame.is_corrupt:
                self._note_fault(shown)
            yield shown, frame
            previous = shown

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            yield from self._decode_packet(packet)
        yield from self._decode_packet(None)  # the frames that the decoder still holds

    def _decode_packet(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            return self._decoder.decode(packet)
        except av.FFmpegError as error:
            refuse(self._limit.check_failure(self._decoder, error))
            if packet is not None and packet.pts is not None:
                self._note_fault(self._clock.span(packet.pts, packet.duration))
            return []

    def _note_fault(self, span: Span) -> None:
        if self.first_key_frame is None or span.start < self.first_key_frame:
            return  # a recording may begin with frames that refer to earlier ones
        while self.faults and span.start <= self.faults[-1].end + Fraction(SHORTEST_LOSS):
            last = self.faults.pop()
            span = Span(min(last.start, span.start), max(last.end, span.end))
        self.faults.append(span)

    def _packets(self) -> Iterator[av.Packet]:
        """Yield the video's packets, with timestamps that do not restart."""
        with suppress(av.FFmpegError):  # the timeline tells what is lost by this
            for packet in self._container.demux(self._stream):
                self._position = self._position if packet.pos is None else packet.pos
                passed = bisect_right(self._index.restarts, self._position, key=itemgetter(0))
                if self._clock.is_misdated(packet):
                    packet.pts = None
                elif passed and packet.pts is not None:
                    packet.pts += self._index.restarts[passed - 1][1]
                if self.first_key_frame is None and packet.is_keyframe and packet.pts is not None:
                    start = self._clock.span(packet.pts, None).start
                    if self._skip_until is None or start >= self._skip_until:
                        self.first_key_frame, self._skip_until = start, None
                if packet.size and self._skip_until is None:
                    yield packet

    def _stated_duration(self) -> float | None:
        """Return the header's own duration. FFmpeg would adjust it to a file's size, if known."""
        if self._container.format.name not in _FORMATS_WITH_A_DURATION:
            return None
        self._file.seek(0)
        unsized = SimpleNamespace(read=self._file.read)
        with suppress(av.FFmpegError), _open_container(unsized, self._limit) as container:
            return (container.duration or 0) / av.time_base
        return None

    def _timecode(self, index: Index) -> str | None:
        of_data = [stream.metadata for stream in self._container.streams.data]
        for metadata in self._stream.metadata, self._container.metadata, *of_data:
            for name, value in metadata.items():
                if name.lower() == "timecode":
                    return value
        return mpeg2_timecode(index.opening) if self._decoder.name == "mpeg2video" else None


class _AnimatedWebp(Media):
    """An animated WebP image, decoded by Pillow because PyAV 18 has no decoder for it."""

    def __init__(self, file: BinaryIO, header: bytes, limit: FrameLimit) -> None:
        width, height = (int.from_bytes(header[at : at + 3], "little") + 1 for at in (24, 27))
        refuse(limit.check_size(width, height))
        self._file, self.first_key_frame, self.faults = file, None, []

    @staticmethod
    def starts_with(header: bytes) -> bool:
        return len(header) == 30 and header[8:16] == b"WEBPVP8X" and bool(header[20] & 2)

    def scan(self, ending: str) -> Timeline | None:
        ends = [shown.end for shown, _ in self.frames()]  # only decoding gives the durations
        if len(ends) == 1:
            return None
        span = Span(Fraction(0), ends[-1])
        return Timeline(span, len(ends) / span.end, damage=tuple(self.damage()))

    def seek(self, seconds: Fraction) -> None:
        """Stay at the start, since each frame is drawn over the ones before it."""

    def frames(self) -> Iterator[tuple[Span, av.VideoFrame]]:
        start = Fraction(0)
        try:
            with WebPImageFile(self._file) as image:
                for number in range(image.n_frames):
                    image.seek(number)
                    picture = ImageOps.exif_transpose(image)
                    length = Fraction(image.info["duration"] or _FALLBACK_WEBP_MILLISECONDS, 1000)
                    yield Span(start, start + length), _frame_of(picture)
                    start += length
        except (OSError, EOFError) as error:
            if not start:
                raise UnreadableClip("the animated WebP image is damaged") from error
            self.faults.append(Span(start, start / number * image.n_frames))


def read_timeline(source: Path | Clip, max_pixels: int = MAX_PIXELS) -> Timeline | None:
    """Return a video's times and its missing parts, or None for a still image.

    This reads the whole file without decoding it. The results for recent files are remembered.

    Raises:
        UnreadableClip: If the file cannot be opened, or holds no video or image.
    """
    if isinstance(source, MemoryClip):
        return _scan(source, source.path, max_pixels)
    path = source.path if isinstance(source, Clip) else source
    with _refusing():
        status = path.stat()
    version = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _scan_once(path, max_pixels, version)


@lru_cache(maxsize=32)
def _scan_once(path: Path, max_pixels: int, version: tuple[int, ...]) -> Timeline | None:
    return _scan(path, path, max_pixels)


def _scan(source: Path | Clip, path: Path, max_pixels: int) -> Timeline | None:
    with _refusing(), open_file(source) as file:
        if is_tiff(file.read(4)):  # FFmpeg cannot open every kind
            return None
    with open_media(source, FrameLimit(max_pixels)) as media:
        return media.scan(path.suffix.lower())


@contextmanager
def open_media(
    source: Path | Clip, limit: FrameLimit, timeline: Timeline | None = None
) -> Iterator[Media]:
    """Open a file by its content. Give its `timeline` to get frames at the times stated there.

    Raises:
        UnreadableClip: If the file cannot be opened, or holds no video or image.
    """
    with _refusing(), open_file(source) as file:
        if not (header := file.read(30)):
            raise UnreadableClip("the file is empty")
        file.seek(0)
        if _AnimatedWebp.starts_with(header):
            yield _AnimatedWebp(file, header, limit)
            return
        with _open_container(file, limit) as container:
            yield Media(file, container, limit, timeline.index if timeline else Index())


def _open_container(file: Any, limit: FrameLimit) -> InputContainer:
    """FFmpeg may open no other file or URL that this one names."""
    return av.open(
        file,
        "r",
        options=limit.decoder_options(),  # opening decodes a few frames
        container_options={"protocol_whitelist": "none"},
        **_LENIENT_TAGS,
    )


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise UnreadableClip(
            "it is not a video or an image: it is damaged, of another kind, or a playlist"
        ) from error
    except OSError as error:
        raise UnreadableClip(error.strerror or str(error)) from error


def _frame_of(picture: Image.Image) -> av.VideoFrame:
    """Keep the alpha channel only where it is in use."""
    pixels = np.asarray(picture.convert("RGBA"))
    if pixels[..., 3].min() == 255:
        return av.VideoFrame.from_image(picture.convert("RGB"))
    return av.VideoFrame.from_ndarray(pixels, format="rgba")
