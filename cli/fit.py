"""`msvdtr-tf fit`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .corpus_options import corpus_options
from .run_options import PATH, POSITIVE, backbone_option, features_option, set_option, videos_option
from .score_options import print_table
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
@click.option(
    "--task",
    type=click.Choice(["caption", "translate", "mmt"]),
    help="What to train: a captioner, a translator, or a multimodal translator (mmt), which also "
    "sees the clip.",
)
@click.option(
    "--data",
    type=PATH,
    help="The training text: a file, a folder or a zip.  [default: a small generated sample]",
)
@videos_option
@features_option
@click.option(
    "--also",
    metavar="LANG",
    multiple=True,
    help="Train the captioner to write this language as well as --target. May be repeated.",
)
@click.option(
    "--preset",
    metavar="NAME",
    help="A named model with its settings. `msvdtr-tf presets` lists them.  [default: the task's "
    "default]",
)
@click.option(
    "--config",
    type=PATH,
    metavar="FILE.toml",
    help="A file of settings that override the preset's.",
)
@set_option
@click.option(
    "--source-tokenizer",
    type=PATH,
    help="Use this tokenizer for the source instead of learning one: a folder from `tokenizer "
    "train`, BPE codes or a SentencePiece model.",
)
@click.option(
    "--target-tokenizer",
    type=PATH,
    help="Use this tokenizer for the target instead of learning one.",
)
@backbone_option
@click.option(
    "--weights",
    type=PATH,
    help="A local file with the backbone's weights, or its model's folder.  [default: "
    "downloaded from their publisher]",
)
@click.option(
    "--frames",
    type=POSITIVE,
    help="The number of frames to take from each video.  [default: the backbone's own]",
)
@click.option(
    "--epochs",
    type=click.IntRange(min=0),
    help="The maximum number of passes over the training data.",
)
@click.option(
    "--seed",
    type=int,
    help="The random seed for the initial weights, the order of the data and dropout.",
)
@click.option(
    "--xla/--no-xla",
    default=None,
    help="Compile the training step with XLA.  [default: depends on the model and the device]",
)
@click.option(
    "--out",
    type=PATH,
    metavar="RUN",
    help="The run folder to create.  [default: a new runs/<task>-N]",
)
@click.option("--resume", is_flag=True, help="Continue the run in --out from its last checkpoint.")
@click.option(
    "--init-from",
    type=PATH,
    metavar="RUN",
    help="Fine-tune this run's best model, or a pretrained model.",
)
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
    """Train a captioner or a translator.

    The result is a run: a folder with the best model, its settings, tokenizers and checkpoints. A
    captioner needs --data and either --videos or --features. A translator needs only --data.
    """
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
    """Show outputs and test scores on the sample. A real test split is never scored unasked."""
    from msvdtr_tf import evaluate
    from msvdtr_tf.corpus.reading.reader import without_notes
    from msvdtr_tf.scoring import METRICS

    with without_notes():  # training has shown them
        outputs = evaluate(trained)
    inputs = outputs.sources or outputs.clips or []
    rows = list(zip(inputs, outputs.hypotheses, strict=True))
    click.echo("On unseen clips of the sample:\n")
    print_table(rows[:: max(1, len(rows) // 5)][:5], alignment="<<")
    found = outputs.score(resamples=0).scores
    scores = [(METRICS[key], f"{value:.2f}") for key, value in found.items()]
    click.echo("\nTest scores (a smoke test, not a benchmark):\n")
    print_table(scores, alignment="<>")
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
