"""The `msvdtr-tf` command group. It loads each command, and reports user errors with status 2."""

import errno
import importlib
import logging
import sys
from contextlib import suppress
from typing import Any

import click

from msvdtr_cli.messages import FlagFormatter
from msvdtr_tf.errors import UserError

# Each is a module of this package with a click command of the same name.
COMMANDS = (
    "caption",
    "search",
    "fit",
    "decode",
    "evaluate",
    "score",
    "compare",
    "extract",
    "tokenizer",
    "data",
    "export",
    "pack",
    "serve",
    "reproduce",
    "report",
    "presets",
)
# The library explains these errors for its own files. This catches the rest, such as stdout.
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


class Mistake(click.ClickException):
    exit_code = 2


def _give_up_on_full_output() -> None:
    """Close an unwritable stdout, or Python would retry at exit and print a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()


def _memory_faults() -> tuple[type[Exception], ...]:
    tf = sys.modules.get("tensorflow")  # only if the command has started it
    return (MemoryError, tf.errors.ResourceExhaustedError) if tf else (MemoryError,)


def _formatter(ctx: click.Context) -> FlagFormatter:
    return FlagFormatter(main.get_command(ctx, ctx.invoked_subcommand or "") or main)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"{__package__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise Mistake(_formatter(ctx).with_flags(str(error))) from error
        except OSError as error:
            if error.errno not in _DISK_FAULTS:
                raise
            _give_up_on_full_output()
            place = error.filename or "the output"
            raise Mistake(f"Cannot use {place}: {error.strerror}.") from error
        except _memory_faults() as error:
            raise Mistake(
                "Out of memory. For training, raise training.accumulation or lower "
                "training.batch_size. For decoding, lower search.batch_size. For extraction, "
                "lower --frames."
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="msvdtr-tf")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Caption videos and translate text, into Turkish and other languages.

    Training writes a run: a folder with the model, its settings and its tokenizers. Most other
    commands read a run. Use `msvdtr-tf COMMAND --help` to see a command's options.
    """
    logger = logging.getLogger("msvdtr_tf")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_formatter(ctx))
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # TensorFlow's absl puts a handler on the root logger

    @ctx.call_on_close
    def restore_logging() -> None:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
