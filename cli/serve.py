"""`msvdtr-tf serve`."""

import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from msvdtr_tf.catalog import DEFAULT_CAPTIONER
from msvdtr_tf.serving.limits import ServerLimits

from .run_options import POSITIVE, glossary_option, set_option
from .startup import start_job

TOKEN_VARIABLE = "MSVDTR_TOKEN"


def _limit_option(name: str, meaning: str) -> Any:
    return click.option(
        f"--max-{name.replace('_', '-')}",
        name,
        type=POSITIVE,
        default=getattr(ServerLimits, name),
        show_default=True,
        metavar="N",
        help=meaning,
    )


@click.command()
@click.argument("model", required=False)
@click.option(
    "--translator",
    "translators",
    metavar="MODEL",
    multiple=True,
    help="Translate captions and texts with this model. May be repeated.  [default: en-tr]",
)
@glossary_option
@click.option(
    "--catalog",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Browse, search and correct this --output-dir of `caption` on the page.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. 0.0.0.0 accepts connections from other machines.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port to listen on, or 0 for any free one.",
)
@click.option(
    "--frames",
    type=POSITIVE,
    help="The number of frames to take from each video or shot.  [default: the model's own]",
)
@set_option
@_limit_option("upload_mb", "Refuse an upload of more than N MB.")
@_limit_option("video_seconds", "Refuse a video of more than N seconds.")
@_limit_option("segments", "Refuse a video of more than N shots or windows.")
@_limit_option("queue", "Refuse new requests while N are waiting or running.")
def serve(
    model: str | None,
    translators: tuple[str, ...],
    glossary: Path | None,
    catalog: Path | None,
    host: str,
    port: int,
    frames: int | None,
    settings: dict[str, Any],
    **limits: int,
) -> None:
    """Serve captions and translations over HTTP.

    The server captions uploaded videos, translates texts, and has a page on which to review
    captions. MODEL is a run folder or a pretrained model's name, by default that of `caption`. The
    server prints its address once it is ready. If MSVDTR_TOKEN is set, requests must carry it as a
    bearer token.
    """
    # Uvicorn takes over SIGTERM, finishes the open requests, and then calls this handler.
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, before))
    start_job()
    from msvdtr_tf.serving import server

    token = os.environ.get(TOKEN_VARIABLE)
    with suppress(KeyboardInterrupt):
        server.serve(
            model or DEFAULT_CAPTIONER,
            translators,
            settings=settings | ({"video.frames": frames} if frames else {}),
            glossary=glossary,
            catalog=catalog,
            host=host,
            port=port,
            token=token and token.strip(),
            limits=ServerLimits(**limits),
            on_ready=_announce,
        )


def _announce(address: str) -> None:
    logger = logging.getLogger("msvdtr_tf")
    logger.info("The server is ready. Open this address in a browser, and stop it with Ctrl-C.")
    logger.setLevel(logging.WARNING)  # no progress bar for every batch
    click.echo(address)
