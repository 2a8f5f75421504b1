"""`msvdtr-tf caption`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from msvdtr_tf.catalog import DEFAULT_CAPTIONER
from msvdtr_tf.errors import UserError, name_some

from .run_options import PATH, POSITIVE, glossary_option, ray_option, set_option
from .startup import start_job


@click.command()
@click.argument(
    "inputs",
    nargs=-1,
    required=True,
    type=click.Path(readable=False, path_type=Path),
    metavar="INPUT...",
)
@click.option(
    "--model",
    default=DEFAULT_CAPTIONER,
    show_default=True,
    metavar="MODEL",
    help="The captioner: a pretrained model's name, or a run folder that `fit` wrote.",
)
@click.option(
    "--target",
    metavar="LANG[,LANG]",
    help="The languages to write, as in en,tr.  [default: tr, or the language of --translator]",
)
@click.option(
    "--translator",
    multiple=True,
    metavar="MODEL",
    help="Translate the captions with this model. Repeat it for each further language.  "
    "[default: en-tr, where Turkish needs it]",
)
@glossary_option
@click.option(
    "--frames",
    type=POSITIVE,
    metavar="N",
    help="How many frames the model sees of each video or shot.  [default: the model's own]",
)
@set_option
@click.option(
    "--format",
    "kind",
    type=click.Choice(["tsv", "jsonl", "csv", "srt", "vtt"]),
    help="The form of the results. Subtitles (srt, vtt) follow shots unless --window is given.  "
    "[default: tsv, or srt with --output-dir]",
)
@click.option("--shots", is_flag=True, help="Find the cuts in videos and caption each shot.")
@click.option(
    "--window",
    type=float,
    metavar="SECONDS",
    help="Split videos into windows of SECONDS and caption each.",
)
@click.option(
    "--output-dir",
    type=PATH,
    metavar="DIR",
    help="Write each input's results to a file here, mirroring the inputs' folders, and keep a "
    "catalog for `search` and `serve`. What is already done is skipped, so an interrupted job can "
    "be run again.",
)
@ray_option
def caption(
    inputs: tuple[Path, ...],
    model: str,
    target: str | None,
    translator: tuple[str, ...],
    glossary: Path | None,
    frames: int | None,
    settings: dict[str, Any],
    kind: str | None,
    shots: bool,
    window: float | None,
    output_dir: Path | None,
    ray: str | None,
) -> None:
    """Caption videos and images, or write subtitles.

    Each INPUT is a video, an image, or a folder that is searched with its subfolders. By default,
    each file gets one Turkish sentence, printed as id<TAB>caption. The default model needs no
    training, and is downloaded when it is first used.
    """
    start_job()
    from msvdtr_tf.archive.job import CaptionJob
    from msvdtr_tf.archive.workers import Cluster
    from msvdtr_tf.inference.captioner import Captioner

    job = CaptionJob(inputs, kind, shots, window, output_dir)
    if job.writer.writes_subtitles and not output_dir and len(job.files) > 1:
        raise UserError(
            f"There are {len(job.files)} files, and each needs a subtitle file of its own. "
            "Add --output-dir, or name one video."
        )
    load = partial(
        Captioner, model, translator, frames=frames, glossary=glossary, settings=settings
    )
    captioner, failed = load(), []
    if not output_dir:
        click.echo(job.writer.header(captioner.check_languages(target)), nl=False)
    for result in job.run(captioner, target, Cluster(ray, load) if ray else None):
        if not output_dir:
            click.echo(job.writer.render(result), nl=False)
        if result.error:
            failed.append(str(result.path))
    if failed:
        raise UserError(f"These inputs could not be captioned in full: {name_some(failed)}.")
