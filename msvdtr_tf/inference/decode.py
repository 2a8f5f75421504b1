"""`decode`: a model's sentences as it wrote them, with their scores and alternatives."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from msvdtr_tf.corpus import Translation, Translator
from msvdtr_tf.corpus.lines import read_lines, read_standard_input
from msvdtr_tf.corpus.translators import expect_languages
from msvdtr_tf.datasets.sources import PathLike, Sources
from msvdtr_tf.decoding import Hypothesis
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.inference.glossary import GlossarySource
from msvdtr_tf.inference.inputs import batch_of_clips, batch_of_lines, batch_of_windows
from msvdtr_tf.inference.loading import load
from msvdtr_tf.inference.sentences import Item, best_texts
from msvdtr_tf.inference.subtitles import DEFAULT_WINDOW, Cue, merge_cues
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.inference.translating import check_chain, translate_captions, translations_of
from msvdtr_tf.inference.writers import tsv_row
from msvdtr_tf.video.inputs import UnreadableClip

__all__ = ["Decoded", "decode_inputs", "run_translator", "subtitle", "translate_captions"]

logger = logging.getLogger(__name__)

_NO_SOURCES = Sources()


@dataclass(frozen=True)
class Decoded:
    """What a model wrote for each input, in order.

    Attributes:
        trained: The model.
        items: The inputs, each with its cause if it got no sentence.
        found: The sentences of each input, best first.
        translations: The translation of each best sentence, if there was a translator.
    """

    trained: TrainedModel
    items: Sequence[Item]
    found: list[list[Hypothesis]]
    translations: list[Hypothesis] | None

    @property
    def texts(self) -> list[str]:
        if self.translations is None:
            return best_texts(self.found)
        return [each.text for each in self.translations]

    @property
    def doubtful(self) -> list[bool]:
        """Whether each input's sentence, or the translation of that, may well be wrong."""
        own = [bool(best) and best[0].doubtful for best in self.found]
        if self.translations is None:
            return own
        return [mark or each.doubtful for mark, each in zip(own, self.translations, strict=True)]

    def lines(self) -> Iterator[str]:
        """Yield a line for each input of a translator, or `id<TAB>caption` for each good clip."""
        for item, best, text in zip(self.items, self.found, self.texts, strict=True):
            if self.trained.config.reads_text:
                yield text
            elif best:
                yield tsv_row([item.id or "", text])

    def scored_lines(self) -> Iterator[str]:
        """Yield every sentence after its clip's id or its line's number, and before its score."""
        for number, (item, best) in enumerate(zip(self.items, self.found, strict=True), 1):
            key = str(number if self.trained.config.reads_text else item.id)
            yield from (tsv_row([key, each.text, f"{each.score:.4f}"]) for each in best)

    def json_lines(self) -> Iterator[str]:
        """Yield a JSON object for each input."""
        results = zip(self.items, self.found, self.texts, self.doubtful, strict=True)
        for item, best, text, doubtful in results:
            known: dict[str, Any] = {"id": item.id, "source": item.source, "error": item.problem}
            known["translation"] = text if self.translations and best else None
            seen: dict[str, Any] = {}
            if item.view and best:
                seen = {"kind": item.view.kind, "confidence": best[0].confidence}
            record = {
                **{key: value for key, value in known.items() if value is not None},
                "text": best[0].text if best else "",
                "score": best[0].score if best else None,
                **seen,
                "doubtful": doubtful,
                "n_best": [asdict(hypothesis) for hypothesis in best],
                **self._place_of(item),
            }
            yield json.dumps(record, ensure_ascii=False)

    def cues(self) -> list[Cue]:
        """Return the subtitles of one video that was decoded in windows."""
        from msvdtr_tf.inference.parts import Part  # imports PyAV

        return merge_cues(
            Cue(item.times[0] or 0.0, item.times[1] or DEFAULT_WINDOW, text)
            for item, text in zip(self.items, self.texts, strict=True)
            if isinstance(item, Part)
        )

    def warn_of_doubts(self) -> None:
        """Count the doubtful sentences, and give the numbers of the first few inputs."""
        if numbers := [str(n) for n, doubtful in enumerate(self.doubtful, 1) if doubtful]:
            kind = "translations" if self.trained.config.reads_text else "captions"
            message = "Doubtful %s, to be checked: %d of %d (input %s)."
            logger.warning(message, kind, len(numbers), len(self.items), name_some(numbers))

    def raise_problems(self) -> None:
        """Raise a UserError that names each input that got no sentence or is damaged, if any."""
        if problems := list(dict.fromkeys(item.problem for item in self.items if item.problem)):
            heading = "These inputs got no sentence, or are damaged; the others are done:"
            raise UserError("\n  ".join([heading, *problems]))

    def _place_of(self, item: Item) -> dict[str, str | float | None]:
        """Return the `path`, `start` and `end` of an item's clip, or nothing if it has no file."""
        if (clip := item.clip) is None:
            return {}
        start, end = (None, None) if clip.end is None else (clip.start, clip.end)
        if end is None and not item.cause:
            from msvdtr_tf.video.shots import time_span  # imports PyAV

            with suppress(UnreadableClip):  # the file has gone since it was captioned
                limit = self.trained.config.video.max_pixels
                start, end = time_span(clip.path, limit) or (None, None)
        return {"path": str(clip.path), "start": start, "end": end}


def decode_inputs(
    trained: TrainedModel,
    inputs: Sequence[PathLike] = (),
    clips: Sources = _NO_SOURCES,
    *,
    window: float | None = None,
    translator: TrainedModel | None = None,
    force: Path | None = None,
    beam: int | None = None,
    n_best: int = 1,
    attention: bool = False,
) -> Decoded:
    """Do the work of the command `decode`, whose help describes the arguments."""
    if force:
        trained = trained.without_check()  # a given sentence is scored on a blank clip too
    else:
        trained.predictor(beam, n_best)  # a beam past its limit is refused before any extraction
    if translator:
        check_chain(trained, translator)
    if window is not None:
        batch = batch_of_windows(trained, inputs, window)
    elif trained.config.reads_text:
        batch = batch_of_lines(trained, _read_text_files(inputs), clips)
    else:
        batch = batch_of_clips(trained, inputs, clips)
    if force:
        found = batch.force(trained, read_lines(force), attention)
    else:
        found = batch.decode(trained, beam, n_best, attention)
    texts = translations_of(trained, translator, best_texts(found)) if translator else None
    return Decoded(trained, batch.items, found, texts)


def _read_text_files(names: Sequence[PathLike]) -> list[str]:
    files = (read_standard_input() if n == "-" else read_lines(Path(n)) for n in names or ["-"])
    return [line for lines in files for line in lines]


def subtitle(
    captioner: TrainedModel,
    video: PathLike,
    window: float = DEFAULT_WINDOW,
    translator: TrainedModel | None = None,
) -> list[Cue]:
    """Divide a video into windows of equal length, and caption each of them.

    Args:
        captioner: A loaded captioning model.
        video: The video file.
        window: The length of a window, in seconds.
        translator: A loaded model that translates the captions, if they are to be translated.

    Returns:
        The cues, which `format_subtitles` writes as a file. Adjoining windows that get the same
        caption share one cue.

    Raises:
        UserError: If the video cannot be read, or the two models do not fit together.
    """
    require_one_video([video])
    decoded = decode_inputs(captioner, [video], window=window, translator=translator)
    decoded.raise_problems()
    return decoded.cues()


def require_one_video(paths: Sequence[PathLike]) -> None:
    if len(paths) != 1 or Path(paths[0]).is_dir():
        raise UserError("Subtitles are written for one video at a time. Name just its file.")


def run_translator(
    run: Path,
    source: str | None = None,
    target: str | None = None,
    glossary: GlossarySource | None = None,
) -> Translator:
    """Load a translation model in the form that `msvdtr_tf.corpus.draft_sheet` takes.

    Args:
        run: A run folder, or the name of a pretrained translator.
        source: The language that it must translate from, if that is to be checked.
        target: The language that it must translate into, if that is to be checked.
        glossary: Terms and sentences with a fixed translation, as for `with_glossary`.

    Returns:
        The translator, which uses the model's own search settings.

    Raises:
        UserError: If the model is not a translator, or is one for other languages.
    """
    model = load(Path(run))
    config = model.config
    if config.task != "translate":
        raise UserError(f"{run} is a {config.task} run. Drafting needs a translator.")
    model, name = model.with_glossary(glossary), f"the run {model.run.reference}"
    if model.glossary:  # a draft must not be resumed with another glossary
        name += f" with the glossary {model.generator.glossary.checksum()[:8]}"

    def translate(sentences: Sequence[str]) -> list[Translation]:
        best = (hypotheses[0] for hypotheses in model.decode(source=list(sentences)))
        return [Translation(each.text, float(each.score), each.doubtful) for each in best]

    languages = str(config.source.language), str(config.target.language)
    expect_languages(run, languages, source, target)
    return Translator(name, *languages, translate)
