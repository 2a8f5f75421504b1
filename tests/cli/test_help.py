from dataclasses import asdict

import click

from msvdtr_cli.main import main
from msvdtr_tf.corpus import ReadOptions


def options_of(command, name="msvdtr-tf"):
    for option in command.params:
        if isinstance(option, click.Option):
            yield f"{name} {option.opts[0]}", option
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from options_of(command.get_command(context, inner), f"{name} {inner}")


def test_each_option_is_explained_in_a_sentence():
    helps = {name: option.help or "" for name, option in options_of(main)}
    assert len(helps) > 200
    assert [name for name, text in helps.items() if not text.split("  [")[0].endswith(".")] == []


def test_the_help_states_the_readers_numeric_defaults():
    options = dict(options_of(main))
    for name, value in asdict(ReadOptions()).items():
        if isinstance(value, int | float):
            option = options[f"msvdtr-tf fit --{name.replace('_', '-')}"]
            assert option.help.endswith(f"[default: {value}]")
