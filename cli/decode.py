"""`msvdtr-tf decode`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .run_options import (
    PATH,
    POSITIVE,
    features_option,
    language_option,
    run_argument,
    search_options,
    videos_option,
    with_option,
)
from .startup import start_job

if TYPE_CHECKING:
    from msvdtr_tf.decoding import Hypothesis
    from msvdtr_tf.inference.decode import Item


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
    _refuse_together("--subtitles", subtitles, {**listing, **stored, "--json": as_json})
    _refuse_together("--window", window is not None, stored)
    start_job()
    from msvdtr_tf import load
    from msvdtr_tf.corpus import read_lines
    from msvdtr_tf.datasets.sources import Sources
    from msvdtr_tf.inference import decode as workflow
    from msvdtr_tf.inference.decode import check_chain, translate_captions
    from msvdtr_tf.inference.subtitles import DEFAULT_WINDOW, format_subtitles

    clips = Sources(videos=videos, features=features)
    trained = load(run, settings, ensemble=ensemble)
    if not force:
        trained.predictor(beam, n_best)  # a beam past its limit is refused before any extraction
    translator = load(translate) if translate else None
    if translator:
        check_chain(trained, translator)
    if subtitles:
        workflow.require_one_video(inputs)
        window = DEFAULT_WINDOW if window is None else window
    if window is not None:
        request = workflow.request_windows(trained, inputs, window)
    elif trained.config.reads_text:
        request = workflow.request_translations(trained, _read_inputs(inputs), clips)
    else:
        request = workflow.request_captions(trained, inputs, clips)
    if force:
        results = request.force(trained, read_lines(force), attention=as_json)
    else:
        results = request.decode(trained, beam, n_best, attention=as_json)
    texts = workflow.best_texts(results)
    if translator:
        texts = translate_captions(trained, translator, texts)

    if subtitles:
        click.echo(format_subtitles(request.cues(texts), subtitles).encode(), nl=False)
        request.raise_problems()
        return
    for number, (item, best, text) in enumerate(zip(request.items, results, texts, strict=True), 1):
        key = number if trained.config.reads_text else item.clip
        if as_json:
            record = _record(item, best, text if translator and best else None)
            record |= workflow.place_of(item, trained)
            click.echo(json.dumps(record, ensure_ascii=False))
        elif n_best > 1 or force:
            for hypothesis in best:
                click.echo(f"{key}\t{hypothesis.text}\t{hypothesis.score:.4f}")
        elif trained.config.reads_text:
            click.echo(text)
        elif best:
            click.echo(f"{key}\t{text}")
    request.raise_problems()


def _refuse_together(flag: str, given: object, others: dict[str, Any]) -> None:
    if given and (clashing := [name for name, value in others.items() if value]):
        raise click.UsageError(f"{flag} does not go with {clashing[0]}. Leave one of them out.")


def _read_inputs(names: tuple[str, ...]) -> list[str]:
    from msvdtr_tf.corpus.lines import read_lines, read_standard_input

    lines = []
    for name in names or ("-",):
        if name == "-":
            lines += read_standard_input()
        else:
            lines += read_lines(Path(name))
    return lines


def _record(item: "Item", best: "list[Hypothesis]", translation: str | None) -> dict[str, Any]:
    known: dict[str, Any] = {"id": item.clip, "source": item.source, "error": item.problem}
    known["translation"] = translation
    return {
        **{key: value for key, value in known.items() if value is not None},
        "text": best[0].text if best else "",
        "score": best[0].score if best else None,
        "n_best": [asdict(hypothesis) for hypothesis in best],
    }
