"""Rewrites the library's messages for the command line, with flags in place of parameters."""

import logging
import re

import click

_PARAMETER = re.compile(r"`([a-z_.]+)(?:='([^`]*)')?`")
# The parameters whose flag is not just their name with hyphens.
_OTHER_FLAGS = {
    "language": "--lang",
    "limits.characters": "--max-characters",
    "limits.frames": "--max-frames",
    "limits.pixels": "--max-pixels",
    "normalization": "--normalize",
    "segmenters": "--segmenter",
    "settings": "--set",
    "sheet": "--out",
    "translator": "--translate",
}


class FlagFormatter(logging.Formatter):
    """Formats notes and errors with the flags of one command."""

    def __init__(self, command: click.Command) -> None:
        super().__init__()
        self._flags = _flags_of(command)

    def format(self, record: logging.LogRecord) -> str:
        return self.with_flags(super().format(record))

    def with_flags(self, message: str) -> str:
        """Replace each parameter that the command has a flag for, and leave the others."""
        return _PARAMETER.sub(self._as_flag, message)

    def _as_flag(self, match: re.Match[str]) -> str:
        name, value = match.groups()
        for flag in ("--" + name.replace("_", "-"), _OTHER_FLAGS.get(name)):
            if flag in self._flags:
                return flag if value is None else f"{flag} {value}"
        return match[0]


def _flags_of(command: click.Command) -> set[str]:
    flags = {flag for option in command.params for flag in option.opts}
    if isinstance(command, click.Group):
        flags.update(*map(_flags_of, command.commands.values()))
    return flags
