"""The server's loaded models, and the queue through which requests reach them."""

import asyncio
import logging
import math
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.captioner import Captioner, Model
from msvdtr_tf.inference.glossary import GlossarySource
from msvdtr_tf.inference.loading import load
from msvdtr_tf.inference.parts import Part
from msvdtr_tf.inference.sentences import best_texts
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.serving.batching import Batcher
from msvdtr_tf.serving.limits import MAX_TEXT_CHARACTERS, OverLimit, ServerLimits

logger = logging.getLogger(__name__)


class ModelsUnavailable(UserError):
    """The models, which were left until a request needed them, cannot be loaded."""


@dataclass(frozen=True)
class _Captioning:
    """The work on a batch of segments. Requests for the same languages share a batch."""

    captioner: Captioner
    languages: tuple[str, ...]

    def __call__(self, parts: list[Part]) -> list[Part]:
        self.captioner.caption_parts(parts, self.languages)
        return parts


class Translated(NamedTuple):
    """A translation, whether its text was cut, and whether it is probably wrong."""

    text: str
    truncated: bool
    doubtful: bool


@dataclass(frozen=True)
class _Translating:
    """The work on a batch of texts."""

    translator: TrainedModel

    def __call__(self, texts: list[str]) -> list[Translated]:
        # Each text of a batch is padded to the longest, before the model cuts any.
        are_long = [len(text) > MAX_TEXT_CHARACTERS for text in texts]
        texts = [text[:MAX_TEXT_CHARACTERS] for text in texts]
        found, are_cut = self.translator.decode(texts), self.translator.generator.are_cut(texts)
        return [
            Translated(text, is_long or is_cut, any(each.doubtful for each in best))
            for text, best, is_long, is_cut in zip(
                best_texts(found), found, are_long, are_cut, strict=True
            )
        ]


class Service:
    """Loads and traces the models once, so that the first request is as quick as the others.

    Args:
        model: A captioner or a translator, as a name, a run folder or a loaded model.
        translators: Translators for the captions and for texts.
        settings: Changes to how `model` decodes, as for `load`.
        glossary: Terms and sentences with a fixed translation, as `with_glossary` takes them.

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
        glossary: GlossarySource | None = None,
    ) -> None:
        if isinstance(model, TrainedModel) and settings:
            raise UserError("`settings` cannot change a loaded model. Give its name or folder.")
        main = model if isinstance(model, TrainedModel) else load(model, settings)
        others = [each if isinstance(each, TrainedModel) else load(each) for each in translators]
        self.name = main.run.path.resolve().name
        is_captioner = main.config.task == "caption"
        self.captioner = Captioner(main, others, glossary=glossary) if is_captioner else None
        self.translators: dict[str, TrainedModel] = {}
        for translator in others if self.captioner else [main, *others]:
            self._add_translator(translator.with_glossary(glossary))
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
                Image.radial_gradient("L").save(file.name)  # a blank picture would skip the model
                self.captioner.caption([file.name], self.captioner.languages)
        for translator in self.translators.values():
            _Translating(translator)(["a"])


class Models:
    """Holds a `Service`, or loads it once, when a request first needs it.

    Attributes:
        service: The service, or None until it is loaded.
    """

    def __init__(self, source: Service | Callable[[], Service]) -> None:
        self.service = None if callable(source) else source
        self._source, self._lock = source, asyncio.Lock()

    async def load(self) -> Service:
        """Return the service. After a failure, the next call tries again."""
        async with self._lock:
            if self.service is None:
                assert callable(self._source)
                try:
                    self.service = await asyncio.to_thread(self._source)
                except UserError as error:
                    logger.error("%s", error)
                    raise ModelsUnavailable(f"The models cannot be loaded. {error}") from error
        return self.service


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
            done += len(batch)
            yield done
        if all(segment.error for segment in parts[0].file.segments):
            raise UserError(f"Cannot read the file: {parts[0].file.error}.")

    async def translate(self, translator: TrainedModel, texts: Sequence[str]) -> list[Translated]:
        work, size = _Translating(translator), translator.config.search.batch_size
        return [each async for batch in self._batcher.map(work, texts, size) for each in batch]


def split_upload(
    captioner: Captioner, path: Path, limits: ServerLimits, shots: bool, window: float | None
) -> list[Part]:
    """Divide a file into the parts to caption, unless it is over a limit or cannot be read."""
    parts = captioner.split(path)  # finds the length without decoding
    start, end = parts[0].times
    if (seconds := round((end or 0) - (start or 0), 3)) > limits.video_seconds:
        raise OverLimit(
            f"The video lasts {seconds:g} seconds, and this server's limit is "
            f"{limits.video_seconds}."
        )
    if shots or window:
        parts = captioner.split(path, shots, window and min(window, limits.video_seconds))
    if error := parts[0].file.error:
        raise UserError(f"Cannot read the file: {error}.")
    if len(parts) > limits.segments:
        raise OverLimit(
            f"The video has {len(parts):,} segments, and this server's limit is "
            f"{limits.segments:,}. Choose a longer `window`."
        )
    return parts
