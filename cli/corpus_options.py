"""The flags of every command that reads a corpus."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .run_options import POSITIVE

# Each flag sets the field of ReadOptions with its name. The defaults are stated there.
_FLAGS: dict[str, dict[str, Any]] = {
    "--source": {"metavar": "LANG", "help": "The source language and its column.  [default: en]"},
    "--target": {
        "metavar": "LANG",
        "help": "The target language and its column.  [default: tr, or the only one]",
    },
    "--columns": {"metavar": "LIST", "help": "What each column holds, as in id,-,en,tr."},
    "--header/--no-header": {"help": "Whether the first row names the columns."},
    "--delimiter": {"metavar": "NAME", "help": "tab, comma, semicolon, space, none or a sign."},
    "--encoding": {"metavar": "NAME", "help": "The data's encoding, as in cp1252."},
    "--id-map": {
        "type": click.Path(exists=True, dir_okay=False),
        "help": "A file that pairs the data's ids with the clips' names.",
    },
    "--held-out": {
        "type": float,
        "metavar": "SHARE",
        "help": "The share for each of val and test, if the data has no splits.  [default: 0.1]",
    },
    "--split-seed": {"type": int, "help": "The seed of that split.  [default: 0]"},
    "--max-line-length": {"type": POSITIVE, "metavar": "N", "help": "Limit on a text's length."},
    "--max-unpacked-mb": {"type": POSITIVE, "metavar": "N", "help": "Limit on an archive's size."},
    "--max-json-depth": {"type": POSITIVE, "metavar": "N", "help": "Limit on JSON nesting."},
}


def corpus_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags to a command, and hand it their values as one `read_options`."""

    @functools.wraps(command)
    def with_read_options(*arguments: Any, **values: Any) -> Any:
        from msvdtr_tf.corpus import ReadOptions

        names = (flag.split("/")[0].removeprefix("--").replace("-", "_") for flag in _FLAGS)
        given = {name: value for name in names if (value := values.pop(name)) is not None}
        if "id_map" in given:  # a run stores the options, and may be used from another folder
            given["id_map"] = str(Path(given["id_map"]).resolve())
        return command(*arguments, read_options=ReadOptions(**given), **values)

    decorated: Callable[..., Any] = with_read_options
    for flag, settings in reversed(_FLAGS.items()):
        decorated = click.option(flag, default=None, **settings)(decorated)
    return decorated
