"""The server's loaded models, and the queue through which requests reach them."""

import math
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.captioner import Captioner, Model
from msvdtr_tf.inference.parts import Part
from msvdtr_tf.inference.segments import CaptionedFile
from msvdtr_tf.inference.sentences import best_texts
from msvdtr_tf.inference.trained import TrainedModel, load
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.serving.batching import Batcher


class OverLimit(UserError):
    """An input is larger than the server accepts."""


@dataclass(frozen=True)
class _Captioning:
    """The work on a batch of segments. Requests for the same languages share a batch."""

    captioner: Captioner
    languages: tuple[str, ...]

    def __call__(self, parts: list[Part]) -> list[Part]:
        self.captioner.caption_parts(parts, self.languages)
        return parts


@dataclass(frozen=True)
class _Translating:
    """The work on a batch of texts. It gives each translation, and whether its text was cut."""

    translator: TrainedModel

    def __call__(self, texts: list[str]) -> list[tuple[str, bool]]:
        tokenizer = self.translator.generator.source_tokenizer
        assert tokenizer is not None
        are_cut = tokenizer(texts).row_lengths().numpy() > self.translator.config.source.max_length
        return list(zip(best_texts(self.translator.decode(texts)), are_cut.tolist(), strict=True))


class Service:
    """Loads and traces the models once, so that the first request is as quick as the others.

    Args:
        model: A captioner or a translator, as a name, a run folder or a loaded model.
        translators: Translators for the captions and for texts.
        settings: Changes to how `model` decodes, as for `load`.

    Attributes:
        name: The name of `model`.
        captioner: The captioner, or None if `model` is a translator.
        translators: The translators, by the code of the language that they write.

    Raises:
        UserError: If a model cannot be loaded or served, or the models do not fit together.
    """

    def __init__(
        self,
        model: Model,
        translators: Sequence[Model] = (),
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(model, TrainedModel) and settings:
            raise UserError("`settings` cannot change a loaded model. Give its name or folder.")
        main = model if isinstance(model, TrainedModel) else load(model, settings)
        others = [each if isinstance(each, TrainedModel) else load(each) for each in translators]
        self.name = main.run.path.resolve().name
        self.captioner = Captioner(main, others) if main.config.task == "caption" else None
        self.translators: dict[str, TrainedModel] = {}
        for translator in others if self.captioner else [main, *others]:
            self._add_translator(translator)
        if self.captioner:
            for code in self.captioner.languages:
                if found := self.captioner.translator_for(code):
                    self.translators.setdefault(code, found)
        self._warm_up()

    def _add_translator(self, translator: TrainedModel) -> None:
        if translator.config.task != "translate":
            raise UserError(
                f"{translator.run.path} is a {translator.config.task} run. The server takes one "
                "captioner as its model, and translators that read only text."
            )
        code = base_language(translator.config.target.language or "")
        if code in self.translators:
            raise UserError(f"Two translators write {code}. Leave one of them out.")
        self.translators[code] = translator

    def _warm_up(self) -> None:
        if self.captioner:
            with tempfile.NamedTemporaryFile(suffix=".png") as file:
                Image.new("RGB", (64, 64)).save(file.name)
                self.captioner.caption([file.name], self.captioner.languages)
        for translator in self.translators.values():
            _Translating(translator)(["a"])


class RequestQueue:
    """Passes the inputs of concurrent requests to the models, in shared batches."""

    def __init__(self, on_batch: Callable[[int], None]) -> None:
        self._batcher = Batcher(on_batch)

    async def caption(
        self, captioner: Captioner, parts: Sequence[Part], languages: Sequence[str], steps: int
    ) -> AsyncIterator[int]:
        """Caption one file in about `steps` steps, and yield how many of its parts are done."""
        work, done = _Captioning(captioner, tuple(languages)), 0
        size, step = captioner.model.config.search.batch_size, math.ceil(len(parts) / steps)
        async for batch in self._batcher.map(work, parts, size, step):
            _require_readable(parts[0].file)
            done += len(batch)
            yield done

    async def translate(
        self, translator: TrainedModel, texts: Sequence[str]
    ) -> list[tuple[str, bool]]:
        """Return each text's translation, and whether the text was cut to the model's length."""
        work, size = _Translating(translator), translator.config.search.batch_size
        return [each async for batch in self._batcher.map(work, texts, size) for each in batch]


def split_upload(
    captioner: Captioner, path: Path, max_seconds: int, shots: bool, window: float | None
) -> list[Part]:
    """Divide a file into the parts to caption, unless it is too long or cannot be read."""
    parts = captioner.split(path)  # finds the length without decoding
    start, end = parts[0].times
    if (seconds := round((end or 0) - (start or 0), 3)) > max_seconds:
        raise OverLimit(
            f"The video lasts {seconds:g} seconds, and this server's limit is {max_seconds}."
        )
    if shots or window:
        parts = captioner.split(path, shots, window)
    _require_readable(parts[0].file)
    return parts


def _require_readable(file: CaptionedFile) -> None:
    if file.error:
        raise UserError(f"Cannot read the file: {file.error}.")
