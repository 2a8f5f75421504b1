"""The options that `fit`, `decode` and `evaluate` share."""

import functools
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from msvdtr_tf.catalog import BACKBONES, DEFAULT_BACKBONE

PATH = click.Path(path_type=Path)
POSITIVE = click.IntRange(min=1)


def _parse_settings(
    context: click.Context, option: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, Any]:
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise click.BadParameter(f"{assignment!r} is not KEY=VALUE, as in training.epochs=3.")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            settings[key.strip()] = text  # a string needs no quotes
    return settings


run_argument = click.argument("run", type=PATH)
set_option = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="Change a setting, as in search.alpha=0.6. May be repeated. `msvdtr-tf presets NAME` "
    "shows the settings.",
)
videos_option = click.option(
    "--videos",
    type=PATH,
    metavar="DIR",
    help="A folder of videos or images, each named after its clip id, such as <id>.mp4.",
)
features_option = click.option(
    "--features",
    type=PATH,
    help="Precomputed features to use instead of --videos: a store from `extract`, a folder of "
    "<id>.npy files, an .npz file or an HDF5 file.",
)
backbone_option = click.option(
    "--backbone",
    metavar="NAME",
    help=f"The image model that turns frames into features: {', '.join(BACKBONES.built_in)}, or "
    f"one from a plug-in.  [default: that of the preset or the store, or {DEFAULT_BACKBONE}]",
)
glossary_option = click.option(
    "--glossary",
    type=PATH,
    metavar="FILE",
    help="A table of terms and whole sentences that the translator must use, with a column for "
    "each language, such as en and tr.",
)
ray_option = click.option(
    "--ray",
    metavar="ADDRESS",
    help="Spread the files over the Ray cluster at ADDRESS, or give `local` to start one on this "
    "machine. Its machines must see the files under the same paths.",
)
split_option = click.option(
    "--split",
    type=click.Choice(["train", "val", "test"]),
    default="test",
    show_default=True,
    help="The split of the corpus to use.",
)
beam_option = click.option(
    "--beam",
    type=POSITIVE,
    help="Use beam search of this width. 1 is greedy search.  [default: the run's search]",
)
with_option = click.option(
    "--with",
    "ensemble",
    type=PATH,
    multiple=True,
    metavar="RUN",
    help="Add this run to an ensemble, which averages the models' predictions. May be repeated.",
)

_SEARCH_OPTIONS = {
    "sample": click.option(
        "--sample", is_flag=True, help="Sample sentences at random instead of using beam search."
    ),
    "temperature": click.option(
        "--temperature",
        type=float,
        help="Sample at this temperature. Values below 1 favour likely words.",
    ),
    "seed": click.option("--seed", type=int, help="The random seed for sampling."),
    "consensus": click.option(
        "--mbr",
        "--consensus",
        "consensus",
        type=click.Choice(["cider", "chrf", "none"]),
        help="Use minimum Bayes risk (MBR) decoding: choose the candidate that agrees most with "
        "the others by this metric.",
    ),
    "samples": click.option(
        "--samples", type=POSITIVE, help="Sample this many candidates for --mbr."
    ),
    "no_repeat_ngram": click.option(
        "--no-repeat",
        "no_repeat_ngram",
        type=click.IntRange(min=0),
        metavar="N",
        help="Block repeated n-grams of size N. 0 allows them.",
    ),
}


def language_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--target` to a command that reads no corpus. It reaches the command in `settings`."""

    @functools.wraps(command)
    def run(target: str | None, **arguments: Any) -> None:
        given = {} if target is None else {"target.language": target}
        command(**arguments | {"settings": arguments["settings"] | given})

    meaning = (
        "The language to write, for a model that learned several.  [default: its main language]"
    )
    return click.option("--target", metavar="LANG", help=meaning)(run)


def search_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--beam`, `--set` and the search flags. The command receives the last in `settings`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _SEARCH_OPTIONS}
        asked = flags.pop("sample") or (flags["temperature"], flags["samples"]) != (None, None)
        given = {f"search.{name}": value for name, value in flags.items() if value is not None}
        settings = arguments["settings"] | given | ({"search.method": "sample"} if asked else {})
        if arguments["beam"] and settings.get("search.method") == "sample":
            raise click.UsageError("--beam asks for beam search. Leave it out to sample.")
        if arguments["beam"] and "search.consensus" in settings:
            settings["search.method"] = "beam"  # otherwise --beam turns off a sampling run's MBR
        command(**arguments | {"settings": settings})

    for option in reversed([beam_option, *_SEARCH_OPTIONS.values(), set_option]):
        run = option(run)
    return run
