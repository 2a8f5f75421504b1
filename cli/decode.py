"""`msvdtr-tf decode`."""

from pathlib import Path
from typing import Any

import click

from .run_options import (
    PATH,
    POSITIVE,
    features_option,
    glossary_option,
    language_option,
    run_argument,
    search_options,
    videos_option,
    with_option,
)
from .startup import start_job


@click.command()
@run_argument
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@with_option
@videos_option
@features_option
@language_option
@search_options
@click.option(
    "--n-best",
    type=POSITIVE,
    default=1,
    help="Print this many sentences for each input, with their scores.",
)
@click.option(
    "--force",
    type=PATH,
    help="Score the sentences in this file, one line for each input, instead of generating any.",
)
@click.option(
    "--translate", type=PATH, metavar="RUN", help="Translate each caption with this translator."
)
@glossary_option
@click.option(
    "--window",
    type=float,
    metavar="SECONDS",
    help="Split videos into windows of SECONDS and caption each.",
)
@click.option(
    "--subtitles",
    type=click.Choice(["srt", "vtt"]),
    help="Print one video's captions as a subtitle file. Windows are 5 seconds long unless "
    "--window is given.",
)
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print one JSON object for each input, including attention weights.",
)
def decode(
    run: Path,
    inputs: tuple[str, ...],
    ensemble: tuple[Path, ...],
    videos: Path | None,
    features: Path | None,
    beam: int | None,
    n_best: int,
    force: Path | None,
    translate: Path | None,
    glossary: Path | None,
    window: float | None,
    subtitles: str | None,
    settings: dict[str, Any],
    as_json: bool,
) -> None:
    """Caption clips or translate sentences with a trained model.

    RUN is a folder that `fit` wrote, or the name of a pretrained model.

    For a captioner, each INPUT is a video, an image or a folder. With --videos or --features it is
    a clip's id instead, and with no INPUT all the clips there are captioned.

    For a translator, each INPUT is a text file, and the default is standard input. A multimodal
    translator, which also sees a clip, reads lines of the form id<TAB>sentence.
    """
    listing = {"--n-best": n_best > 1, "--force": force}
    stored = {"--videos": videos, "--features": features}
    _refuse_together("--translate", translate, listing)
    _refuse_together("--glossary", glossary, {"--force": force})
    _refuse_together("--subtitles", subtitles, {**listing, **stored, "--json": as_json})
    _refuse_together("--window", window is not None, stored)
    start_job()
    from msvdtr_tf import load
    from msvdtr_tf.datasets.sources import Sources
    from msvdtr_tf.inference.decode import decode_inputs, require_one_video
    from msvdtr_tf.inference.subtitles import DEFAULT_WINDOW, format_subtitles

    if subtitles:
        require_one_video(inputs)
    trained = load(run, settings, ensemble=ensemble)
    decoded = decode_inputs(
        trained if translate else trained.with_glossary(glossary),
        inputs,
        Sources(videos=videos, features=features),
        window=DEFAULT_WINDOW if subtitles and window is None else window,
        translator=load(translate).with_glossary(glossary) if translate else None,
        force=force,
        beam=beam,
        n_best=n_best,
        attention=as_json,
    )
    if subtitles:
        click.echo(format_subtitles(decoded.cues(), subtitles).encode(), nl=False)
    else:
        plain = decoded.scored_lines if n_best > 1 or force else decoded.lines
        for line in decoded.json_lines() if as_json else plain():
            click.echo(line)
    decoded.warn_of_doubts()
    decoded.raise_problems()


def _refuse_together(flag: str, given: object, others: dict[str, Any]) -> None:
    if given and (clashing := [name for name, value in others.items() if value]):
        raise click.UsageError(f"{flag} does not go with {clashing[0]}. Leave one of them out.")
