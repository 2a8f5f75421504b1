"""public-surface.txt lists the released flags, presets and settings. Lines are never removed.

Run this file with Python to add the new lines. A setting's line has its default, because a stored
run that lacks the setting gets that value.
"""

from pathlib import Path

import click

from msvdtr_cli.main import main
from msvdtr_tf.config import Config, Section
from msvdtr_tf.models.registry import ARCHITECTURES
from msvdtr_tf.presets import list_presets

FILE = Path(__file__).parent / "public-surface.txt"
LISTED = set(FILE.read_text("utf-8").splitlines())


def commands(name, command):
    yield name
    for option in command.params:
        yield from (f"{name} {flag}" for flag in [*option.opts, *option.secondary_opts])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from commands(f"{name} {inner}", command.get_command(context, inner))


def settings(prefix, section):
    for key, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from settings(f"{prefix}{key}.", field.annotation)
        else:
            yield f"{prefix}{key}" + ("" if field.is_required() else f" = {field.default!r}")


def surface():
    yield from commands("msvdtr-tf", main)
    yield from (f"preset {name}" for name in list_presets())
    yield from settings("setting ", Config)
    for name, architecture in ARCHITECTURES.items():
        if architecture.__module__.startswith("msvdtr_tf."):
            yield from settings(f"setting of {name}: model.", architecture.Settings)


def test_nothing_that_was_released_is_gone():
    assert sorted(LISTED - set(surface())) == []


def test_all_that_is_public_is_listed():
    assert sorted(set(surface()) - LISTED) == []


if __name__ == "__main__":
    FILE.write_text("".join(f"{line}\n" for line in sorted({*LISTED, *surface()})), "utf-8")
