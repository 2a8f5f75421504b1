"""`export`: writes a model in a format that another program serves."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from msvdtr_tf.datasets.sources import PathLike
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.inference.captioner import Captioner
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.serving.ctranslate2 import CTranslate2Format
from msvdtr_tf.serving.limits import RequestLimits
from msvdtr_tf.serving.saved_model import SavedModelFormat

# A format is a dataclass of the options that it takes, with a `folder_ending` and a `write` method.
FORMATS: dict[str, Any] = {"savedmodel": SavedModelFormat, "ctranslate2": CTranslate2Format}
_DEFAULT_LIMITS = RequestLimits()


def export(
    trained: TrainedModel | Captioner,
    out: PathLike | None = None,
    *,
    target: str | None = None,
    with_backbone: bool = False,
    limits: RequestLimits = _DEFAULT_LIMITS,
    format: str = "savedmodel",
    quantization: str | None = None,
) -> Path:
    """Export a model as a SavedModel for TensorFlow Serving, or for CTranslate2.

    Args:
        trained: What `fit` or `load` returned. Its search settings become the export's. The
            export of a `Captioner` goes from frames to the checked and translated sentence.
        out: The folder of the numbered versions. By default, `saved_models/<the run's name>`,
            with an ending such as `-en` if the run writes several languages or is translated.
        target: The language that a `Captioner`'s export writes. By default, its `default_language`.
        with_backbone: Add the signature `frames`, which takes JPEG or PNG files. A model with
            `check.enabled` is then exported as its `Captioner` is.
        limits: The largest request that the export answers.
        format: With `ctranslate2`, write a Transformer translator for that engine instead. `out`
            is then the one new folder, by default `saved_models/<the run's name>-ctranslate2`.
        quantization: `int8`, to store a CTranslate2 model's matrices in a quarter of the space.

    Returns:
        The folder of the new version, or of the CTranslate2 model.

    Raises:
        UserError: The model cannot be exported in this format, the folder cannot be written, or
            the export does not answer as the run does. No version is then added.
    """
    if format not in FORMATS:
        raise UserError(f"There is no format called {format!r}. {suggest(format, FORMATS)}")
    options = {
        "with_backbone": with_backbone,
        "limits": limits != _DEFAULT_LIMITS and limits,
        "quantization": quantization,
    }
    given = {name: value for name, value in options.items() if value}
    for name in given.keys() - {field.name for field in fields(FORMATS[format])}:
        raise UserError(f"`{name}` does not go with the format {format}. Leave it out.")
    exporter = FORMATS[format](**given)
    if isinstance(trained, Captioner):
        return _export_captioner(trained, target, exporter, out)
    if target is not None:
        trained = trained.in_language(target)
    if with_backbone and trained.config.check.enabled:
        return _export_captioner(Captioner(trained), trained.config.target.language, exporter, out)
    trained = trained.for_export()
    default = Path("saved_models", _default_name(trained) + exporter.folder_ending)
    return exporter.write(trained, default if out is None else Path(out))


def _export_captioner(
    captioner: Captioner, target: str | None, exporter: Any, out: PathLike | None
) -> Path:
    if not isinstance(exporter, SavedModelFormat):
        raise UserError("A captioner can only be exported as a SavedModel. Leave out `format`.")
    language, *others = captioner.check_languages(target)
    if others:
        raise UserError("An export writes one language. Name just one as `target`.")
    writer = captioner.writer_for(language).for_export()
    translator = captioner.translator_for(language)
    default = Path("saved_models", _default_name(writer, translator))
    base = default if out is None else Path(out)
    return exporter.write_captioner(writer, translator and translator.for_export(), base)


def _default_name(trained: TrainedModel, translator: TrainedModel | None = None) -> str:
    """Give each language its own folder, or a server would take it for a newer version."""
    name, target = trained.run.name, (translator or trained).config.target
    language = re.sub(r"\W", "-", target.languages[0])  # a run must not choose where we write
    return f"{name}-{language}" if translator or target.also else name
