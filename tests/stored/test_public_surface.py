"""public-surface.txt lists all that users may rely on. Lines are added to it, and never removed.

Run this file with Python to add the new lines. A setting's line has its default, because a stored
run that lacks the setting gets that value.
"""

import importlib
import inspect
from pathlib import Path

import click

from msvdtr_cli.main import main
from msvdtr_tf.config import Config, Section
from msvdtr_tf.models.registry import ARCHITECTURES
from msvdtr_tf.presets import list_presets

FILE = Path(__file__).parent / "public-surface.txt"
LISTED = set(FILE.read_text("utf-8").splitlines())
# Everything in these modules' __all__ is public.
PACKAGES = """
    corpus corpus.downloading corpus.reading decoding experiments language layers models scoring
    scoring.files storage.features text video workflows.chaining workflows.decode workflows.draft
    workflows.extract workflows.sample workflows.subtitles
""".split()  # noqa: SIM905
# The manual imports these from modules that are otherwise private.
DOCUMENTED = {
    "config": ["Section", "TextSettings", "VideoSettings"],
    "corpus.sample": ["make_sample"],
    "inference.decode": ["run_translator", "subtitle", "translate_captions"],
    "inference.subtitles": ["format_subtitles"],
    "models.testing": ["check_contract"],
    "serving.app": ["create_app"],
    "serving.limits": ["RequestLimits", "ServerLimits"],
    "serving.server": ["serve"],
    "token_ids": ["BOS", "EOS", "PAD"],
    "video.extraction": ["extract"],
}


def arguments(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind == parameter.KEYWORD_ONLY:
            yield f"{name}({parameter.name}=)"
        elif parameter.kind == parameter.POSITIONAL_OR_KEYWORD and parameter.name != "self":
            yield f"{name}({place}: {parameter.name})"


def python_names(path, names=None):
    module = importlib.import_module(path)
    for short in names or module.__all__:
        name, value = f"{module.__name__}.{short}", getattr(module, short)
        yield name
        if inspect.isfunction(value):
            yield from arguments(name, value)
        elif inspect.isclass(value):
            for member, content in vars(value).items():
                if not member.startswith("_") and isinstance(content, property):
                    yield f"{name}.{member}"
                elif inspect.isfunction(content) and (member[0] != "_" or member == "__init__"):
                    yield f"{name}.{member}"
                    yield from arguments(f"{name}.{member}", content)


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
    yield from python_names("msvdtr_tf")
    for package in PACKAGES:
        yield from python_names(f"msvdtr_tf.{package}")
    for module, names in DOCUMENTED.items():
        yield from python_names(f"msvdtr_tf.{module}", names)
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
