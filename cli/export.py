"""`msvdtr-tf export`."""

from pathlib import Path
from typing import Any

import click

from msvdtr_tf.errors import UserError
from msvdtr_tf.serving.limits import RequestLimits

from .run_options import PATH, POSITIVE, glossary_option, run_argument, set_option
from .startup import start_tensorflow


def _limit_option(name: str, what: str) -> Any:
    return click.option(
        f"--max-{name}",
        type=POSITIVE,
        default=getattr(RequestLimits, name),
        show_default=True,
        metavar="N",
        help=f"Make the exported model refuse {what} with more than N {name}.",
    )


@click.command()
@run_argument
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help="The folder that receives the numbered versions. For CTranslate2 it must be new.  "
    "[default: saved_models/<run name>, with -ctranslate2 or -<language> added where they apply]",
)
@click.option(
    "--format",
    type=click.Choice(["savedmodel", "ctranslate2"]),
    default="savedmodel",
    show_default=True,
    help="The format to write. ctranslate2 supports only Transformer translators.",
)
@click.option(
    "--quantization",
    type=click.Choice(["int8"]),
    help="Store the weights as 8-bit integers. Only for --format ctranslate2.",
)
@click.option(
    "--with-backbone",
    is_flag=True,
    help="Include the backbone (the image model), so that requests can send JPEG or PNG frames "
    "instead of features.",
)
@click.option(
    "--target",
    metavar="LANG",
    help="The language to write. If a captioner does not write it, the export translates, as "
    "`caption` does.  [default: the language of --translator, or else the model's main one]",
)
@click.option(
    "--translator",
    metavar="MODEL",
    help="Put this translator into a captioner's export.  [default: en-tr, where Turkish needs it]",
)
@glossary_option
@set_option
@_limit_option("characters", "a sentence")
@_limit_option("frames", "a clip")
@_limit_option("pixels", "a frame")
def export(
    run: Path,
    out: Path | None,
    format: str,
    quantization: str | None,
    with_backbone: bool,
    target: str | None,
    translator: str | None,
    glossary: Path | None,
    settings: dict[str, Any],
    max_characters: int,
    max_frames: int,
    max_pixels: int,
) -> None:
    """Export a model for TensorFlow Serving or CTranslate2.

    RUN is a folder that `fit` wrote, or the name of a pretrained model. Each export adds a numbered
    SavedModel version and prints its folder. The version appears only after a check that it gives
    the same answers as the run. With --format ctranslate2, one new folder is written instead.
    """
    limits = RequestLimits(max_characters, max_frames, max_pixels)
    start_tensorflow()
    from msvdtr_tf import Captioner, load
    from msvdtr_tf.datasets.sources import with_primary_language
    from msvdtr_tf.serving.export import export as export_model

    trained = load(run, settings)
    is_foreign = target is not None and with_primary_language(trained.config, target) is None
    translates = bool(translator) or (is_foreign and trained.config.task == "caption")
    model: Any
    if translates:
        model = Captioner(trained, translator or (), glossary=glossary)
        model.check_languages(target)
        if not with_backbone:
            raise UserError("An export that translates captions takes frames. Add --with-backbone.")
    else:
        model = trained.with_glossary(glossary)
    folder = export_model(
        model,
        out,
        target=target,
        with_backbone=with_backbone,
        limits=limits,
        format=format,
        quantization=quantization,
    )
    click.echo(folder)
