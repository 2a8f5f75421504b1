"""The results of captioning: a file's segments, each with its times and its captions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.subtitles import (
    DEFAULT_WINDOW,
    LINE_LENGTH,
    Cue,
    format_subtitles,
    merge_cues,
)
from msvdtr_tf.language.codes import base_language

if TYPE_CHECKING:
    from msvdtr_tf.video.timeline import Timeline  # imports PyAV, which a translator does not need

Kind = Literal["scene", "text", "blank"]


@dataclass(frozen=True)
class Segment:
    """A part of a video, or a whole file, with its captions.

    Attributes:
        start: The second at which the part starts, or None for an image.
        end: The second at which it ends, or None for an image.
        captions: A sentence for each language code, such as `{"tr": "Bir kedi uyuyor."}`.
        kind: `scene`; `text` for a title or a slide; or `blank` for a picture of nothing, such as
            black, noise or colour bars. The captions of a blank segment are empty.
        confidence: The estimated chance, from 0 to 1, that the caption is true of the picture.
            None if nothing checked it.
        doubtful: Whether a person should look at this caption before it is used.
        embedding: The picture as a float32 vector of length 1, for search. None if the segment is
            blank or was not checked.
        error: Why this part of the video is missing or unreadable. Its captions are then empty.
    """

    start: float | None
    end: float | None
    captions: dict[str, str]
    kind: Kind = "scene"
    confidence: float | None = None
    doubtful: bool = False
    embedding: np.ndarray | None = field(default=None, compare=False, repr=False)
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON holds them, without the embedding or an empty error."""
        left_out = ("embedding",) if self.error else ("embedding", "error")
        return {name: value for name, value in vars(self).items() if name not in left_out}


@dataclass
class CaptionedFile:
    """The captions of one video or image.

    Attributes:
        id: The file's name without its ending, with its folders if another file has that name.
        path: The file.
        segments: Its parts in order of time. A file that was captioned whole has one.
        error: Why the file, or a part of it, could not be read. None if all of it was captioned.
        timeline: A video's frame rate and its own timecode and clock. None for an image.
    """

    id: str
    path: Path
    segments: list[Segment] = field(default_factory=list)
    error: str | None = None
    timeline: "Timeline | None" = field(default=None, compare=False, repr=False)

    def in_languages(self, languages: Sequence[str]) -> Self:
        """Choose among the languages of the captions.

        Args:
            languages: The codes of the languages to keep, in the order that is wanted.

        Returns:
            A copy with those captions only. A language that it lacks gets empty captions.
        """
        segments = [
            replace(segment, captions={code: segment.captions.get(code, "") for code in languages})
            for segment in self.segments
        ]
        return replace(self, segments=segments)

    def subtitles(self, kind: str = "srt", language: str | None = None) -> str:
        """Format the captions as subtitles, with lines of at most 42 characters.

        Args:
            kind: `srt` or `vtt`.
            language: The code of the language to show. By default, a cue shows all the languages,
                one under the other.

        Returns:
            The text of the file. An image's caption is shown for five seconds.

        Raises:
            UserError: If `kind` is unknown, or the file was not captioned in `language`.
        """
        return format_subtitles(self.cues(language), kind, line_length=LINE_LENGTH)

    def cues(self, language: str | None = None) -> list[Cue]:
        """Turn the captions into subtitles. Adjoining segments with the same text share one.

        Args:
            language: As for `subtitles`.

        Returns:
            The cues, which `format_subtitles` writes as a file.
        """
        cues = []
        for segment in self.segments:
            codes = [base_language(language)] if language else list(segment.captions)
            if codes[0] not in segment.captions:
                raise UserError(f"{self.path} was not captioned in {language}.")
            text = "\n".join(segment.captions[code] for code in codes)
            cues.append(Cue(segment.start or 0.0, segment.end or DEFAULT_WINDOW, text))
        return merge_cues(cues)
