"""`msvdtr-tf data download`."""

import json
from pathlib import Path

import click

from .score_options import json_option


@click.command()
@click.argument("name", type=click.Choice(["msvd-turkish"], case_sensitive=False))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="The folder to download into.  [default: data/NAME]",
)
@click.option("--clips", is_flag=True, help="Download the video clips too.")
@click.option(
    "--mirror",
    metavar="URL",
    help="Download from this address, which must hold the same files, instead of from the "
    "publishers.",
)
@click.option(
    "--retries",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    help="The number of times to retry a failed download.",
)
@click.option(
    "--max-unpacked-mb",
    type=click.IntRange(min=1),
    default=8192,
    show_default=True,
    help="Refuse an archive of more than this many MB, packed or unpacked.",
)
@json_option
def download(
    name: str,
    out: Path | None,
    clips: bool,
    mirror: str | None,
    retries: int,
    max_unpacked_mb: int,
    as_json: bool,
) -> None:
    """Download and unpack a data set.

    The command prints the flags to give to `fit`. Run it again to resume after an interruption.
    """
    from msvdtr_tf.corpus.downloading import download_msvd_turkish

    done = download_msvd_turkish(out or Path("data", name), clips, mirror, retries, max_unpacked_mb)
    if as_json:
        click.echo(json.dumps({"captions": done.captions, "clips": done.clips}, default=str))
    else:
        click.echo(f"--data {done.captions}" + (f" --videos {done.clips}" if done.clips else ""))
