"""`msvdtr-tf evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .corpus_options import corpus_options
from .run_options import (
    PATH,
    features_option,
    glossary_option,
    run_argument,
    search_options,
    split_option,
    videos_option,
    with_option,
)
from .score_options import (
    json_option,
    metrics_option,
    per_item_option,
    print_scores,
    stock_meteor_option,
    tokenize_option,
)
from .startup import start_job

if TYPE_CHECKING:
    from msvdtr_tf import ReadOptions


@click.command()
@run_argument
@with_option
@split_option
@click.option(
    "--data",
    type=PATH,
    help="The corpus to evaluate on.  [default: the one that the run was trained on]",
)
@videos_option
@features_option
@search_options
@glossary_option
@click.option(
    "--incongruent",
    is_flag=True,
    help="Pair each input with the wrong clip, to test whether the model uses the video.",
)
@metrics_option
@tokenize_option
@stock_meteor_option
@click.option(
    "--save",
    type=PATH,
    metavar="DIR",
    help="Write the outputs and references to this folder, for `score` and `compare`.",
)
@per_item_option
@json_option
@corpus_options
def evaluate(
    run: Path,
    ensemble: tuple[Path, ...],
    split: str,
    data: Path | None,
    videos: Path | None,
    features: Path | None,
    beam: int | None,
    settings: dict[str, Any],
    glossary: Path | None,
    incongruent: bool,
    metrics: tuple[str, ...] | None,
    tokenize: str | None,
    stock_meteor: bool,
    save: Path | None,
    per_item: Path | None,
    as_json: bool,
    read_options: "ReadOptions",
) -> None:
    """Score a trained model on one split of a corpus.

    Each score comes with its 95% confidence interval, found by resampling the clips or sentences.

    RUN is a folder that `fit` wrote, or the name of a pretrained model, which needs --data.
    """
    start_job()
    import msvdtr_tf
    from msvdtr_tf.datasets.sources import Sources
    from msvdtr_tf.inference.evaluate import input_files, save_outputs, saved_files
    from msvdtr_tf.storage.atomic import refuse_overwrite

    trained = msvdtr_tf.load(run, settings, ensemble=ensemble).with_glossary(glossary)
    written = [per_item, *(saved_files(trained, save) if save else ())]
    refuse_overwrite(written, input_files(trained, Sources(data, videos, features, read_options)))
    outputs = msvdtr_tf.evaluate(
        trained,
        split,
        data,
        videos=videos,
        features=features,
        read_options=read_options,
        beam=beam,
        incongruent=incongruent,
    )
    if save:
        save_outputs(outputs, save)
    print_scores(outputs.score(metrics, tokenize, stock_meteor), as_json, per_item)
