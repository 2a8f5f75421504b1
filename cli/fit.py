"""`msvdtr-tf fit`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .corpus_options import corpus_options
from .run_options import PATH, POSITIVE, features_option, set_option, videos_option
from .score_options import print_scores, print_table
from .startup import start_job

if TYPE_CHECKING:
    from msvdtr_tf import ReadOptions, TrainedModel

# Flags that are short for a --set.
_SETTING_OF = {
    "source_tokenizer": "source.tokenizer",
    "target_tokenizer": "target.tokenizer",
    "backbone": "video.backbone",
    "weights": "video.weights",
    "frames": "video.frames",
    "epochs": "training.epochs",
    "seed": "training.seed",
    "xla": "training.xla",
}


@click.command()
@click.option("--task", type=click.Choice(["caption", "translate", "mmt"]), help="What to learn.")
@click.option("--data", type=PATH, help="A folder, a zip or a file.  [default: a generated sample]")
@videos_option
@features_option
@click.option(
    "--also",
    metavar="LANG",
    multiple=True,
    help="A further language for a captioner to learn, beside --target. May be repeated.",
)
@click.option("--preset", metavar="NAME", help="See `presets`.  [default: the task's]")
@click.option("--config", type=PATH, metavar="FILE.toml", help="Settings to lay over the preset.")
@set_option
@click.option("--source-tokenizer", type=PATH, help="A segmenter learned elsewhere.")
@click.option("--target-tokenizer", type=PATH, help="The same for the target.")
@click.option(
    "--backbone",
    metavar="NAME",
    help="siglip, dinov2, resnet50, vgg16 or pixels.  [default: the preset's, or siglip]",
)
@click.option("--weights", type=PATH, help="A local file of the backbone's weights.")
@click.option(
    "--frames",
    type=POSITIVE,
    help="Frames to take from each video.  [default: 8 for siglip and dinov2, 30 for the others]",
)
@click.option("--epochs", type=click.IntRange(min=0), help="The most passes over the data.")
@click.option("--seed", type=int, help="Fixes the first weights, the order and the dropout.")
@click.option("--xla/--no-xla", default=None, help="[default: on, unless known to be slower]")
@click.option("--out", type=PATH, metavar="RUN", help="[default: a new runs/<task>-N]")
@click.option("--resume", is_flag=True, help="Go on with the run in --out.")
@click.option("--init-from", type=PATH, metavar="RUN", help="Fine-tune this run's best model.")
@corpus_options
def fit(
    task: str | None,
    data: Path | None,
    videos: Path | None,
    features: Path | None,
    also: tuple[str, ...],
    preset: str | None,
    config: Path | None,
    settings: dict[str, Any],
    out: Path | None,
    resume: bool,
    init_from: Path | None,
    read_options: "ReadOptions",
    **flags: Any,
) -> None:
    """Train a captioner or a translator."""
    start_job()
    import msvdtr_tf
    from msvdtr_tf.language.codes import canonical
    from msvdtr_tf.storage.run import RemoteRun

    given = {_SETTING_OF[flag]: value for flag, value in flags.items() if value is not None}
    if also:
        given["target.also"] = [canonical(language) for language in also]
    trained = msvdtr_tf.fit(
        task,
        data,
        videos=videos,
        features=features,
        preset=preset,
        config=config,
        settings={**settings, **given},
        read_options=read_options,
        out=out,
        resume=resume,
        init_from=init_from,
    )
    if isinstance(trained.run, RemoteRun):
        return  # the chief reports
    sources = trained.run.read_manifest()["sources"]
    if sources["data"] is None:
        _show_sample(trained)
    _suggest_commands(trained, sources)


def _show_sample(trained: "TrainedModel") -> None:
    """Only the sample's test split is scored unasked: a real one should stay unseen."""
    from msvdtr_tf import evaluate

    outputs = evaluate(trained)
    inputs = outputs.sources or outputs.clips or []
    rows = list(zip(inputs, outputs.hypotheses, strict=True))
    click.echo("On unseen clips of the sample:\n")
    print_table(rows[:: max(1, len(rows) // 5)][:5], alignment="<<")
    click.echo("\nTest scores (a smoke test, not a benchmark):\n")
    print_scores(outputs.score(), as_json=False)
    click.echo()


def _suggest_commands(trained: "TrainedModel", sources: dict[str, Any]) -> None:
    from msvdtr_tf.corpus.sample import make_sample

    run = shlex.quote(str(trained.run.path))
    decode = f"msvdtr-tf decode {run}"
    if trained.config.reads_video:
        flag = "--features" if sources["features"] else "--videos"
        place = sources["features"] or sources["videos"] or make_sample().videos
        decode += f" {flag} {shlex.quote(str(place))}"
    if trained.config.reads_text:
        decode += " ids_and_sentences.tsv" if trained.config.reads_video else " sentences.txt"
    click.echo(f"The run is in {trained.run.path}. Next:\n")
    further = [
        f"{decode} --target {shlex.quote(name)}" for name in trained.config.target.also or ()
    ]
    for command in (decode, *further, f"msvdtr-tf evaluate {run}", f"tensorboard --logdir {run}"):
        click.echo(f"  {command}")
