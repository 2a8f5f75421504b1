"""Decodes one split with several runs, and tests whether their scores differ."""

from collections.abc import Sequence
from pathlib import Path

from msvdtr_tf.corpus import ReadOptions
from msvdtr_tf.datasets.sources import PathLike, Sources
from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments.results import pair_up
from msvdtr_tf.inference.evaluate import evaluate, input_files
from msvdtr_tf.inference.loading import load
from msvdtr_tf.scoring import Comparison, compare
from msvdtr_tf.scoring.metrics import MetricFunction
from msvdtr_tf.storage.atomic import refuse_overwrite


def compare_runs(
    runs: Sequence[PathLike],
    split: str = "test",
    data: PathLike | None = None,
    *,
    videos: PathLike | None = None,
    features: PathLike | None = None,
    read_options: ReadOptions | None = None,
    beam: int | None = None,
    resamples: int = 1000,
    seed: int = 12345,
    metrics: Sequence[str | MetricFunction] | None = None,
    tokenize: str | None = None,
    stock_meteor: bool = False,
    per_item: PathLike | None = None,
) -> Comparison:
    """Evaluate several runs on the same items, and test each against the first.

    Sentences about the same clip are resampled together.

    Args:
        runs: Run folders or names of pretrained models. The first is the baseline.
        split: `train`, `val` or `test`.
        data: The corpus. By default, each run's own.
        videos: A folder of clips, for the runs that see clips. By default, each run's own.
        features: Precomputed features to use instead of `videos`.
        read_options: How to read the corpus.
        beam: The beam's width. By default, each run uses its own search.
        resamples: How many test sets to draw, with replacement.
        seed: The random seed for resampling.
        metrics: Names or functions, as for `score`.
        tokenize: The sacrebleu tokenizer, as for `score`.
        stock_meteor: Run METEOR as English whatever the language, as coco-caption does.
        per_item: A file to write every run's score for each item to.

    Returns:
        Each run's scores with confidence intervals, and its difference from the baseline.

    Raises:
        UserError: A run cannot be opened, or the runs' items or references differ.
    """
    if isinstance(runs, str | Path) or not runs:
        raise UserError("`runs` must be a list of run folders, even if it holds just one.")
    names = [str(run) for run in runs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"The run {repeated[0]} is given twice.")
    models = {name: load(name) for name in names}
    if len({trained.config.reads_text for trained in models.values()}) > 1:
        raise UserError("A captioner cannot be compared with a translator. Give runs of one kind.")
    given = Sources(data, videos, features, read_options or ReadOptions())
    for trained in models.values() if per_item else ():
        refuse_overwrite([per_item], input_files(trained, given))

    systems = {}
    baseline = None
    for name, trained in models.items():
        sees_clips = trained.config.reads_video
        outputs = evaluate(
            trained,
            split,
            data,
            videos=videos if sees_clips else None,
            features=features if sees_clips else None,
            read_options=read_options,
            beam=beam,
        )
        baseline = baseline or outputs
        systems[name], references = pair_up(outputs)
        if references != pair_up(baseline)[1]:
            cause = "Give `data`, a corpus with fixed splits, to score both on the same items."
            if outputs.normalization != baseline.normalization:
                cause = (
                    f"Their target.normalize is {baseline.normalization} and "
                    f"{outputs.normalization}. Save their outputs with `evaluate`, and compare "
                    "the files with one normalisation."
                )
            raise UserError(f"{names[0]} and {name} have different {split} references. {cause}")
    assert baseline is not None
    are_captions = baseline.sources is None
    comparison = compare(
        systems,
        pair_up(baseline)[1],
        groups=None if are_captions else baseline.clips,
        resamples=resamples,
        seed=seed,
        language=baseline.language,
        metrics=metrics,
        tokenize=tokenize,
        normalization=baseline.normalization if are_captions else None,
        stock_meteor=stock_meteor,
    )
    if per_item:
        comparison.save_items(per_item)
    return comparison
