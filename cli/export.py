"""`msvdtr-tf export`."""

from pathlib import Path
from typing import Any

import click

from msvdtr_tf.serving.limits import RequestLimits

from .run_options import PATH, POSITIVE, language_option, run_argument, set_option
from .startup import start_tensorflow


def _limit_option(name: str, what: str) -> Any:
    return click.option(
        f"--max-{name}",
        type=POSITIVE,
        default=getattr(RequestLimits, name),
        show_default=True,
        metavar="N",
        help=f"The export refuses {what} with more.",
    )


@click.command()
@run_argument
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help="The folder of the model's numbered versions, or a new one for CTranslate2.  "
    "[default: saved_models/<the run's name>, or that with -ctranslate2 or -<language>]",
)
@click.option(
    "--format",
    type=click.Choice(["savedmodel", "ctranslate2"]),
    default="savedmodel",
    show_default=True,
    help="ctranslate2 is for the Transformer translator.",
)
@click.option("--quantization", type=click.Choice(["int8"]), help="For CTranslate2's weights.")
@click.option("--with-backbone", is_flag=True, help="Also take frames as JPEG or PNG files.")
@language_option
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
    settings: dict[str, Any],
    max_characters: int,
    max_frames: int,
    max_pixels: int,
) -> None:
    """Write a SavedModel for TensorFlow Serving, and print its folder.

    Each export is a new version. It appears only once it has been reloaded and has answered as
    the run does. With --format ctranslate2, write one new folder for that engine instead.
    """
    limits = RequestLimits(max_characters, max_frames, max_pixels)
    start_tensorflow()
    from msvdtr_tf import load
    from msvdtr_tf.serving.export import export as export_model

    folder = export_model(
        load(run, settings),
        out,
        with_backbone=with_backbone,
        limits=limits,
        format=format,
        quantization=quantization,
    )
    click.echo(folder)
