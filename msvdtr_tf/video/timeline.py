"""Finds when a video's frames are shown, and which are missing, without decoding any of them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import BinaryIO, NamedTuple, Self

import av
from av.container import InputContainer

from msvdtr_tf.video.inputs import Damage
from msvdtr_tf.video.timecode import advance_timecode

SHORTEST_LOSS = 0.5  # seconds; less than this is a glitch, or a header's rounding
JOINABLE_FORMATS = ("mpegts", "mpeg")  # recorders and `cat` join these byte for byte
UNREADABLE = "the video is damaged"
_CUT_SHORT = "the video is missing, as the file is cut short"
_FALLBACK_RATE = 25  # frames a second for a stream that states no rate, as in FFmpeg
_LONGEST_PAUSE = 10  # seconds; as in FFmpeg, a longer jump in a joinable file is a new clock
_CONTAINER_BYTES = 4096  # the most that a container is expected to put between two frames
_UNKNOWN_AVI_LENGTH = 2**30  # what FFmpeg writes when it cannot go back to the header
_TRANSPORT_PACKETS = re.compile(rb"(G.{187}){3}|(G.{191}){3}", re.DOTALL)  # each starts with G


class Span(NamedTuple):
    """A stretch of time, in seconds from the start of the file."""

    start: Fraction
    end: Fraction


class Clock(NamedTuple):
    """Converts a stream's timestamps, which count ticks, into seconds from the file's start."""

    tick: Fraction
    first_tick: int
    frame_rate: Fraction

    @classmethod
    def of(cls, container: InputContainer, stream: av.VideoStream) -> Self:
        ratios = stream.time_base or 1, stream.guessed_rate or _FALLBACK_RATE
        tick, rate = (Fraction(ratio.numerator, ratio.denominator) for ratio in ratios)
        return cls(tick, round(Fraction(container.start_time or 0, av.time_base) / tick), rate)

    def span(self, pts: int, duration: int | None) -> Span:
        start = (pts - self.first_tick) * self.tick
        length = duration * self.tick if duration and duration > 0 else 1 / self.frame_rate
        return Span(start, start + length)

    def is_misdated(self, packet: av.Packet) -> bool:
        """In MPG, FFmpeg dates a frame by those that follow it, even across a join."""
        if packet.pts is None or packet.dts is None or packet.pos is not None:
            return False
        return (packet.pts - packet.dts) * self.tick > _LONGEST_PAUSE


@dataclass
class Index:
    """What a reader needs to start in the middle of a file. Positions are in bytes.

    Attributes:
        opening: The first key frame, whose headers may be needed to decode the later ones.
        restarts: Each position at which the timestamps restart, and the ticks to add from there.
        key_frames: The times and positions of key frames. Kept only if timestamps restart.
    """

    opening: bytes = b""
    restarts: list[tuple[int, int]] = field(default_factory=list)
    key_frames: list[tuple[Fraction, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Timeline:
    """A video's times. They count seconds from the file's start, and never restart.

    Attributes:
        span: From when the first frame appears until the last one that is there disappears.
        frame_rate: The usual number of frames a second.
        start_time: What the file's own clock reads at second 0. Browsers show that clock.
        timecode: The SMPTE timecode of the first frame, if the file states one.
        damage: The stretches that the file should hold and does not, in order.
        index: Where to start reading for a given time.
    """

    span: Span
    frame_rate: Fraction
    start_time: float = 0.0
    timecode: str | None = None
    damage: tuple[Damage, ...] = ()
    index: Index = field(default_factory=Index, repr=False)

    def timecode_at(self, seconds: float) -> str:
        """Return the timecode of a moment. In a file without one, it starts at 00:00:00:00."""
        frames = max(round((seconds - self.span.start) * self.frame_rate), 0)
        return advance_timecode(self.timecode, frames, self.frame_rate)


class Scan:
    """One pass over all the packets of an open file. Headers often lack times or get them wrong.

    Attributes:
        frames: The number of the video's packets, which each hold a frame.
        index: Where to start reading for a given time.
    """

    def __init__(self, file: BinaryIO, container: InputContainer, stream: av.VideoStream) -> None:
        self._file, self._container, self._stream = file, container, stream
        self._clock = Clock.of(container, stream)
        self._is_joinable = container.format.name in JOINABLE_FORMATS
        self._is_mp4 = container.format.name.startswith("mov,")
        self._is_intra_only = stream.codec_context.codec.intra_only
        self.frames, self.index = 0, Index()
        self._holes: list[Damage] = []
        self._first: Fraction | None = None
        self._latest = Span(Fraction(0), Fraction(0))  # the frame that is shown last
        self._untimed = Fraction(0)  # the length of the packets that have no timestamp
        self._undated = Fraction(0)  # the length of a misdated frame, which ends its piece
        self._longest_pause = 0.0
        self._reach = self._sound_end = 0.0  # of any packet, and of the last sound, as stamped
        self._last_dts: int | None = None
        self._position = self._shift = 0
        # What has passed since the last frame: bytes of packets, seconds of sound, and zeros.
        self._bytes, self._sound, self._zeros = 0, 0.0, False
        for packet in self._packets():
            if packet.stream_index != stream.index:
                self._add_other(packet)
            elif self._is_zeroed(packet):
                self._zeros = True
            else:
                self._add_frame(packet)
        if not self.index.restarts:
            self.index.key_frames.clear()

    def timeline(self, stated_duration: float | None, timecode: str | None) -> Timeline:
        """Return the result, given the duration in the file's header if there is one."""
        start = self._first or Fraction(0)
        span = Span(start, self._untimed if self._first is None else self._latest.end)
        start_time = float(self._clock.first_tick * self._clock.tick)
        tail = self._missing_tail(float(span.end), start_time, stated_duration)
        damage = (*self._holes, tail) if tail else tuple(self._holes)
        return Timeline(span, self._clock.frame_rate, start_time, timecode, damage, self.index)

    def _packets(self) -> Iterator[av.Packet]:
        with suppress(av.FFmpegError):  # whatever is not reached counts as missing
            yield from (packet for packet in self._container.demux() if packet.size)

    def _is_zeroed(self, packet: av.Packet) -> bool:
        """An unfinished download has zeros where an MP4's index says that frames are."""
        return self._is_mp4 and not self._is_intra_only and not any(memoryview(packet)[:32])

    def _add_other(self, packet: av.Packet) -> None:
        self._bytes += packet.size
        if packet.pts is not None and packet.time_base:
            tick, length = float(packet.time_base), packet.duration or 0
            self._reach = max(self._reach, end := (packet.pts + length) * tick)
            if packet.stream.type == "audio":
                self._sound, self._sound_end = self._sound + length * tick, end

    def _add_frame(self, packet: av.Packet) -> None:
        self.frames += 1
        if packet.is_keyframe and not self.index.opening and not self._is_intra_only:
            self.index.opening = bytes(packet)
        skipped = range(0)
        if packet.pos is not None:
            skipped = range(self._position + self._bytes * 5 // 4, packet.pos)
            self._position, self._bytes = packet.pos, 0
        if packet.pts is None:
            self._untimed += self._clock.span(self._clock.first_tick, packet.duration).end
            self._reach = max(self._reach, float((packet.dts or 0) * self._clock.tick))
        elif self._clock.is_misdated(packet):
            self._undated = 1 / self._clock.frame_rate
        elif not packet.is_discard:
            self._place(packet, packet.pts, skipped)
        self._bytes += packet.size
        self._sound, self._zeros, self._last_dts = 0.0, False, packet.dts

    def _place(self, packet: av.Packet, pts: int, skipped: range) -> None:
        """Put a frame on the timeline, noting a hole or a restart that comes before it."""
        shown = self._clock.span(pts + self._shift, packet.duration)
        if self._first is not None:
            pause = float(shown.start - self._latest.end)
            # Frames are stored out of order, and a still picture may be held while sound goes on.
            silence = pause - self._sound - 8 * float(shown.end - shown.start)
            if (self._zeros and pause > SHORTEST_LOSS) or (
                silence > SHORTEST_LOSS and self._held_frames(skipped)
            ):
                self._holes.append(Damage.between(self._latest.end, shown.start, UNREADABLE))
            elif self._goes_back(packet, shown) or (self._is_joinable and silence > _LONGEST_PAUSE):
                join, self._undated = self._latest.end + self._undated, Fraction(0)
                self._shift += round((join - shown.start) / self._clock.tick)
                self.index.restarts.append((self._position, self._shift))
                shown = self._clock.span(pts + self._shift, packet.duration)
            else:
                self._longest_pause = max(self._longest_pause, pause)
        self._first = shown.start if self._first is None else min(self._first, shown.start)
        self._latest = max(self._latest, shown)
        known = self.index.key_frames
        if packet.is_keyframe and (not known or shown.start >= known[-1][0] + 1):
            known.append((shown.start, self._position))

    def _held_frames(self, skipped: range) -> bool:
        """Tell whether bytes that gave no packet are lost frames, and not a container's padding."""
        name = self._container.format.name
        if len(skipped) <= _CONTAINER_BYTES or name in ("asf", "ogg"):
            return False
        if name != "mpegts":
            return True
        place = self._file.tell()
        self._file.seek(skipped[len(skipped) // 2])
        middle = self._file.read(1024)
        self._file.seek(place)
        return not _TRANSPORT_PACKETS.search(middle)

    def _goes_back(self, packet: av.Packet, shown: Span) -> bool:
        """Other frames may be shown before ones that were stored earlier; a key frame never is."""
        if packet.is_keyframe:
            return shown.start < self._latest.start
        if packet.dts is None or self._last_dts is None:
            return False
        return packet.dts < self._last_dts and shown.start < self._latest.start - 1

    def _missing_tail(self, end: float, start_time: float, duration: float | None) -> Damage | None:
        stream, size = self._stream, self._container.size or 0
        if self._is_mp4:
            last = stream.index_entries[-1] if len(stream.index_entries) else None
            if last and (self._zeros or (last.size and last.pos > self._position)):
                ticks = (stream.start_time or 0) + (stream.duration or 0)
                stated_end = float(self._clock.span(ticks, 1).start)
                return Damage.between(end, max(stated_end, end), _CUT_SHORT)
            return None
        if self._is_joinable:  # these state no length, so only bytes that go unread can tell
            read = self._position + self._bytes
            estimate = end * size / max(read, 1)
            sound_end = self._sound_end - start_time + self._shift * self._clock.tick
            is_lost = size > 1.1 * read + _CONTAINER_BYTES and sound_end < end + 2 < estimate
            cause = "the video is damaged, or goes on in another stream"
            return Damage.between(end, estimate, cause) if is_lost else None
        if self._container.format.name == "avi" and stream.frames != _UNKNOWN_AVI_LENGTH:
            duration = float(stream.frames * self._clock.tick)
        if not duration:
            return None
        reached = max(end, self._reach - start_time)
        margin = max(SHORTEST_LOSS, self._longest_pause)  # the last frame may be held as long
        # Some programs state when the file ends on its own clock, and others how long it lasts.
        stated = duration - start_time if reached + start_time <= duration + margin else duration
        return Damage.between(end, stated, _CUT_SHORT) if reached < stated - margin else None
