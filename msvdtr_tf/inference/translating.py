"""Passes a captioner's sentences on to a translator."""

from collections.abc import Sequence

import regex

from msvdtr_tf.decoding import Hypothesis
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.language.codes import DOTLESS_I_LANGUAGES, base_language, canonical


def translate_captions(
    captioner: TrainedModel, translator: TrainedModel, captions: Sequence[str]
) -> list[str]:
    """Translate captions, using the translator's own search settings.

    Args:
        captioner: The model that wrote the captions. If it writes lower case and the translator
            was trained on cased text, each caption first gets a capital and a full stop.
        translator: A model that translates from the captioner's language.
        captions: The sentences to translate.

    Returns:
        A translation for each caption. An empty caption stays empty.

    Raises:
        UserError: If the two models do not fit together.
    """
    return [each.text for each in translations_of(captioner, translator, captions)]


def translations_of(
    captioner: TrainedModel, translator: TrainedModel, captions: Sequence[str]
) -> list[Hypothesis]:
    """Do what `translate_captions` does, and also tell which translations are `doubtful`."""
    check_chain(captioner, translator)
    written, read = captioner.config.target, translator.config.source
    if written.normalize == "caption" and read.normalize != "caption":
        captions = [as_sentence(caption, written.language or "") for caption in captions]
    distinct = list(dict.fromkeys(filter(None, captions)))
    results = zip(distinct, translator.decode(distinct), strict=True)
    found = {caption: best[0] for caption, best in results if best}
    return [found.get(caption, Hypothesis("", 0.0)) for caption in captions]


def check_chain(captioner: TrainedModel, translator: TrainedModel) -> None:
    """Raise a UserError unless `translator` can translate what `captioner` writes."""
    for trained, task in (captioner, "caption"), (translator, "translate"):
        if trained.config.task != task:
            raise UserError(
                f"To translate captions, a {task} run is needed in place of {trained.run.path}, "
                f"which is a {trained.config.task} run."
            )
    written, read = captioner.config.target.language, translator.config.source.language
    if canonical(written or "") != canonical(read or ""):
        raise UserError(
            f"{captioner.run.path} writes {written}, but {translator.run.path} translates from "
            f"{read} to {translator.config.target.language}. Use a translator from {written}."
        )


def as_sentence(caption: str, language: str) -> str:
    """Give a caption a capital letter and a full stop, where it lacks them.

    >>> as_sentence("iki kedi uyuyor", "tr"), as_sentence("it rains!", "en")
    ('İki kedi uyuyor.', 'It rains!')
    """
    dotted = base_language(language) in DOTLESS_I_LANGUAGES
    text = regex.sub(
        r"(?<=^\p{P}*)\p{Ll}",
        lambda letter: "İ" if dotted and letter[0] == "i" else letter[0].title(),
        " ".join(caption.split()).rstrip(",;: "),
    )
    is_closed = regex.search(r"[\p{Sentence_Terminal}…]\p{P}*$", text)
    return text if is_closed or not text else f"{text}."
