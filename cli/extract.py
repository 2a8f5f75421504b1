"""`msvdtr-tf extract`: fill a feature store."""

import re
from pathlib import Path

import click

from .run_options import backbone_option, ray_option
from .startup import start_job


def parse_shard(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{text} is not I/N with I from 1 to N, such as 1/4.")
    return int(match[1]), int(match[2])


@click.command()
@click.argument("videos", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="STORE",
    help="The feature store to create or add to. It is a folder with one file for each clip.",
)
@backbone_option
@click.option(
    "--weights",
    type=click.Path(exists=True),
    help="A local file with the backbone's weights, or its model's folder.  [default: "
    "downloaded from their publisher]",
)
@click.option(
    "--frames",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of frames to take from each video.  [default: the store's, or the "
    "backbone's own]",
)
@click.option(
    "--shard",
    metavar="I/N",
    callback=parse_shard,
    help="Divide the clips into N parts and process only part I, counting from 1. Several "
    "processes can fill one store.",
)
@click.option(
    "--max-pixels",
    type=click.IntRange(min=1),
    metavar="N",
    help="Refuse a clip whose frames have more than N pixels.  [default: 120000000]",
)
@ray_option
def extract(
    videos: tuple[Path, ...],
    out: Path,
    backbone: str | None,
    weights: str | None,
    frames: int | None,
    shard: tuple[int, int] | None,
    max_pixels: int | None,
    ray: str | None,
) -> None:
    """Compute and store the features of videos and images.

    Features are the vectors that a pretrained image model computes for a clip's frames. VIDEOS are
    files or folders. Clips that are already in the store are skipped. Give the store to `fit`,
    `decode` or `evaluate` with --features.
    """
    from msvdtr_tf.config import VideoSettings
    from msvdtr_tf.corpus import list_clips
    from msvdtr_tf.video.extraction import extract as extract_clips

    clips = list_clips(videos)
    start_job()
    settings = VideoSettings(backbone=backbone, frames=frames, weights=weights)
    features = extract_clips(clips, out, settings, shard, max_pixels=max_pixels, ray=ray)
    count = len(features.ids)
    click.echo(f"{out} has the features of {count} {'clip' if count == 1 else 'clips'}.")
