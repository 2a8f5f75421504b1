"""Opens a video or an image with FFmpeg, and decodes its frames with their times."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition
from PIL import ImageOps
from PIL.WebPImagePlugin import WebPImageFile

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.video.inputs import FrameLimit, UnreadableClip, open_file, refuse

_FALLBACK_RATE = 25  # frames a second for a stream that states no rate, as in FFmpeg
_FALLBACK_WEBP_MILLISECONDS = 100  # for a frame that states no duration, as in browsers
# PyAV 18 refuses a file with a tag that is not UTF-8 unless told otherwise. PyAV 19 accepts such a
# file, and no longer has the argument.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)


class Span(NamedTuple):
    """A stretch of time, in seconds from the start of the file."""

    start: Fraction
    end: Fraction


class Media:
    """The video stream of an open file. `damaged` turns true if part of it fails to decode."""

    def __init__(self, container: InputContainer, limit: FrameLimit) -> None:
        streams = [
            stream
            for stream in container.streams.video
            if Disposition.attached_pic not in stream.disposition  # a song's cover
        ]
        if not streams:
            raise UnreadableClip("it has no video stream")
        if sum(Disposition.dependent in stream.disposition for stream in streams) > 1:
            raise UnreadableClip("it is stored in tiles, as phones store HEIC; convert it to JPEG")
        self._container = container
        self._stream = max(streams, key=lambda stream: Disposition.default in stream.disposition)
        if self._stream.codec_context is None:
            raise UnreadableClip("FFmpeg has no decoder for its video")
        self._decoder, self._limit = self._stream.codec_context, limit
        refuse(limit.check_size(self._decoder.width, self._decoder.height))
        self._decoder.options = limit.decoder_options()
        self._decoder.thread_count = 1  # several clips are decoded at once instead
        self._tick = _fraction(self._stream.time_base or 1)
        self._usual_duration = 1 / _fraction(self._stream.guessed_rate or _FALLBACK_RATE)
        start = Fraction(container.start_time or 0, av.time_base)
        self._first_tick = round(start / self._tick)
        self.format: str = container.format.name
        self.damaged = False

    def is_still_image(self, path: Path) -> bool:
        """Tell whether this is one image. Only its ending tells a stream of JPEGs from one JPEG."""
        return self.format.endswith("_pipe") and path.suffix.lower() not in (".mjpeg", ".mjpg")

    def promised_span(self) -> Span:
        """Return the span that the packets' times cover. Headers often lack it or get it wrong."""
        first, last = None, Span(Fraction(0), Fraction(0))
        for packet in self._packets():
            if packet.pts is not None and not packet.is_discard:
                shown = self._span(packet.pts, packet.duration)
                first = shown.start if first is None else min(first, shown.start)
                last = max(last, shown)
        return Span(first or Fraction(0), last.end)

    def seek(self, seconds: Fraction) -> None:
        """Move to about `seconds`, if the format allows it. This may pass the last key frame."""
        with suppress(av.FFmpegError, OverflowError):
            self._container.seek(self._first_tick + int(seconds / self._tick), stream=self._stream)

    def frames(self) -> Iterator[tuple[Span, av.VideoFrame]]:
        """Yield each frame that decodes, in order, with the time that it is on screen."""
        previous = None
        for frame in self._decode():
            refuse(self._limit.check_size(frame.width, frame.height))
            shown = self._span(self._first_tick if frame.pts is None else frame.pts, frame.duration)
            if previous and shown.start <= previous.start:
                # Raw streams have no times, AVI jumbles them, and joined files start again.
                shown = Span(previous.end, previous.end + shown.end - shown.start)
            yield shown, frame
            previous = shown

    def _span(self, pts: int, duration: int | None) -> Span:
        start = (pts - self._first_tick) * self._tick
        length = duration * self._tick if duration and duration > 0 else self._usual_duration
        return Span(start, start + length)

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            yield from self._decode_packet(packet)
        yield from self._decode_packet(None)  # the frames that the decoder still holds

    def _decode_packet(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            return self._decoder.decode(packet)
        except av.FFmpegError as error:
            refuse(self._limit.check_failure(self._decoder, error))
            self.damaged = True
            return []

    def _packets(self) -> Iterator[av.Packet]:
        try:
            yield from (packet for packet in self._container.demux(self._stream) if packet.size)
        except av.FFmpegError:
            self.damaged = True


class _AnimatedWebp(Media):
    """An animated WebP image, decoded by Pillow because PyAV 18 has no decoder for it."""

    def __init__(self, file: BinaryIO, header: bytes, limit: FrameLimit) -> None:
        width, height = (int.from_bytes(header[at : at + 3], "little") + 1 for at in (24, 27))
        refuse(limit.check_size(width, height))
        self._file, self.format, self.damaged = file, "webp_anim", False

    @staticmethod
    def starts_with(header: bytes) -> bool:
        return len(header) == 30 and header[8:16] == b"WEBPVP8X" and bool(header[20] & 2)

    def promised_span(self) -> Span:
        return Span(Fraction(0), Fraction(0))  # only decoding gives the frames' durations

    def seek(self, seconds: Fraction) -> None:
        """Stay at the start, since each frame is drawn over the ones before it."""

    def frames(self) -> Iterator[tuple[Span, av.VideoFrame]]:
        start = Fraction(0)
        try:
            with WebPImageFile(self._file) as image:
                for number in range(image.n_frames):
                    image.seek(number)
                    picture = ImageOps.exif_transpose(image).convert("RGB")
                    length = Fraction(image.info["duration"] or _FALLBACK_WEBP_MILLISECONDS, 1000)
                    yield Span(start, start + length), av.VideoFrame.from_image(picture)
                    start += length
        except (OSError, EOFError) as error:
            if not start:
                raise UnreadableClip("the animated WebP image is damaged") from error
            self.damaged = True


@contextmanager
def open_media(source: Path | Clip, limit: FrameLimit) -> Iterator[Media]:
    """Open a file by its content. FFmpeg may open no other file or URL that this one names.

    Raises:
        UnreadableClip: If the file cannot be opened, or holds no video or image.
    """
    try:
        with open_file(source) as file:
            if not (header := file.read(30)):
                raise UnreadableClip("the file is empty")
            file.seek(0)
            if _AnimatedWebp.starts_with(header):
                yield _AnimatedWebp(file, header, limit)
                return
            with av.open(
                file,
                "r",
                options=limit.decoder_options(),  # opening decodes a few frames
                container_options={"protocol_whitelist": "none"},
                **_LENIENT_TAGS,
            ) as opened:
                yield Media(opened, limit)
    except av.FFmpegError as error:
        raise UnreadableClip(
            "it is not a video or an image: it is damaged, of another kind, or a playlist"
        ) from error
    except OSError as error:
        raise UnreadableClip(error.strerror or str(error)) from error


def _fraction(ratio: Fraction | int) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)
