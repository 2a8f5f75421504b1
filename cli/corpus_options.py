"""The flags of every command that reads a corpus."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .run_options import POSITIVE

# Each flag sets the field of ReadOptions with its name. The defaults are stated there.
_FLAGS: dict[str, dict[str, Any]] = {
    "--source": {
        "metavar": "LANG",
        "help": "The language to translate from, which also selects its column.  [default: en]",
    },
    "--target": {
        "metavar": "LANG",
        "help": "The language to write, which also selects its column.  [default: tr, or the only "
        "language in the data]",
    },
    "--columns": {
        "metavar": "LIST",
        "help": "Name the columns in order, as in id,-,en,tr. A dash skips a column.",
    },
    "--header/--no-header": {
        "help": "Say whether the first row holds column names.  [default: detected]"
    },
    "--delimiter": {
        "metavar": "NAME",
        "help": "The column separator: tab, comma, semicolon, space, none or any character.  "
        "[default: detected]",
    },
    "--encoding": {"metavar": "NAME", "help": "The text encoding of the data, such as cp1252."},
    "--id-map": {
        "type": click.Path(exists=True, dir_okay=False),
        "help": "A two-column file that maps the ids in the data to the names of the clips.",
    },
    "--held-out": {
        "type": float,
        "metavar": "SHARE",
        "help": "If the data has no splits, use this fraction for validation and the same for "
        "testing.  [default: 0.1]",
    },
    "--split-seed": {
        "type": int,
        "help": "The random seed for splitting data that has no splits.  [default: 0]",
    },
    "--max-line-length": {
        "type": POSITIVE,
        "metavar": "N",
        "help": "Refuse a line or a text of more than N characters.  [default: 100000]",
    },
    "--max-unpacked-mb": {
        "type": POSITIVE,
        "metavar": "N",
        "help": "Refuse an archive that unpacks to more than N MB.  [default: 1024]",
    },
    "--max-json-depth": {
        "type": POSITIVE,
        "metavar": "N",
        "help": "Refuse JSON that is nested more than N levels deep.  [default: 64]",
    },
}


def corpus_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags to a command, which receives their values as one `read_options` argument."""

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
