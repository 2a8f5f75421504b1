"""The options that `fit`, `decode` and `evaluate` share."""

import functools
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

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
    help="Change a setting, as in search.alpha=0.6. May be repeated.",
)
videos_option = click.option(
    "--videos", type=PATH, metavar="DIR", help="A folder of <id>.<ending> videos or images."
)
features_option = click.option(
    "--features", type=PATH, help="A feature store, a folder of <id>.npy, an .npz or an HDF5 file."
)
split_option = click.option(
    "--split", type=click.Choice(["train", "val", "test"]), default="test", show_default=True
)
beam_option = click.option("--beam", type=POSITIVE, help="The beam's width.  [default: the run's]")
with_option = click.option(
    "--with",
    "ensemble",
    type=PATH,
    multiple=True,
    metavar="RUN",
    help="Decode together with this run, as an ensemble. May be repeated.",
)

_SEARCH_OPTIONS = {
    "sample": click.option("--sample", is_flag=True, help="Draw sentences at random."),
    "temperature": click.option(
        "--temperature", type=float, help="Sample; below 1 favours likely words."
    ),
    "seed": click.option("--seed", type=int, help="The seed of sampling."),
    "consensus": click.option(
        "--consensus",
        type=click.Choice(["cider", "chrf", "none"]),
        help="Choose the candidate that agrees most with the others.",
    ),
    "samples": click.option(
        "--samples", type=POSITIVE, help="Sample this many candidates for consensus."
    ),
    "no_repeat_ngram": click.option(
        "--no-repeat",
        "no_repeat_ngram",
        type=click.IntRange(min=0),
        metavar="N",
        help="Let no N tokens in a row come twice.",
    ),
}


def language_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--target` to a command that reads no corpus. It reaches the command in `settings`."""

    @functools.wraps(command)
    def run(target: str | None, **arguments: Any) -> None:
        given = {} if target is None else {"target.language": target}
        command(**arguments | {"settings": arguments["settings"] | given})

    meaning = "The language to write, if the run learned several.  [default: its main one]"
    return click.option("--target", metavar="LANG", help=meaning)(run)


def search_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--beam`, `--set` and the flags of search. These reach the command in `settings`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _SEARCH_OPTIONS}
        asked = flags.pop("sample") or (flags["temperature"], flags["samples"]) != (None, None)
        given = {f"search.{name}": value for name, value in flags.items() if value is not None}
        settings = arguments["settings"] | given | ({"search.method": "sample"} if asked else {})
        if arguments["beam"] and settings.get("search.method") == "sample":
            raise click.UsageError("--beam asks for beam search. Leave it out to sample.")
        if arguments["beam"] and "search.consensus" in settings:
            settings["search.method"] = "beam"  # or a run that samples would drop the consensus
        command(**arguments | {"settings": settings})

    for option in reversed([beam_option, *_SEARCH_OPTIONS.values(), set_option]):
        run = option(run)
    return run
