"""`msvdtr-tf pack`."""

from pathlib import Path
from typing import Any

import click

from .run_options import PATH, run_argument, set_option
from .startup import start_tensorflow


@click.command()
@run_argument
@click.option("--out", type=PATH, required=True, metavar="DIR", help="A new folder for the copy.")
@set_option
def pack(run: Path, out: Path, settings: dict[str, Any]) -> None:
    """Write a copy of a run to share.

    RUN is a folder that `fit` wrote. The copy has the model, its settings, its tokenizers and a
    model card, and no checkpoints or paths of this machine. Once it is uploaded to the Hugging Face
    Hub, hf://owner/name names it wherever a run may be named.
    """
    start_tensorflow()
    from msvdtr_tf.serving.packing import pack as pack_run

    click.echo(pack_run(run, out, settings))
