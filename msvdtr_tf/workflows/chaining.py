"""Passes a captioner's sentences through a translator."""

from collections.abc import Sequence

from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize
from msvdtr_tf.language.codes import canonical
from msvdtr_tf.workflows.trained import TrainedModel


def translate_captions(
    captioner: TrainedModel, translator: TrainedModel, captions: Sequence[str]
) -> list[str]:
    """Translate what `captioner` wrote, with the translator's own search.

    A translator that learned from cased text gets each caption with a capital and a full stop.
    """
    check_chain(captioner, translator)
    written, read = captioner.config.target, translator.config.source
    if written.normalize == "caption" and read.normalize != "caption":
        captions = [_as_sentence(caption, written.language or "") for caption in captions]
    distinct = list(dict.fromkeys(captions))
    found = dict(zip(distinct, translator.decode(distinct), strict=True))
    return [found[caption][0].text if found[caption] else "" for caption in captions]


def check_chain(captioner: TrainedModel, translator: TrainedModel) -> None:
    """Refuse runs that do not fit together, before any clip is read."""
    for trained, task, place in (captioner, "caption", "RUN"), (translator, "translate", "it"):
        if trained.config.task != task:
            raise UserError(
                f"--translate needs {place} to be a run of --task {task}, and {trained.run.path} "
                f"is one of --task {trained.config.task}."
            )
    written, read = captioner.config.target.language, translator.config.source.language
    if canonical(written or "") != canonical(read or ""):
        raise UserError(
            f"{captioner.run.path} writes {written}, but {translator.run.path} translates from "
            f"{read} to {translator.config.target.language}. Give --translate a run from {written}."
        )


def _as_sentence(caption: str, language: str) -> str:
    if not caption:
        return ""
    dotted = caption[0] == "i" and normalize("I", "caption", language) == "ı"
    return f"{'İ' if dotted else caption[0].title()}{caption[1:]}."
