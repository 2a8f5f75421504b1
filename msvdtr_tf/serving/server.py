"""Starts the HTTP server that captions uploaded videos and translates texts."""

import importlib.util
import ipaddress
import logging
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from msvdtr_tf.archive import Catalog
from msvdtr_tf.catalog import DEFAULT_CAPTIONER
from msvdtr_tf.datasets.sources import PathLike
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.captioner import Model
from msvdtr_tf.inference.glossary import GlossarySource
from msvdtr_tf.serving.limits import ServerLimits
from msvdtr_tf.serving.service import Service

logger = logging.getLogger(__name__)

_EXTRA = ("fastapi", "uvicorn", "prometheus_client", "python_multipart")


def serve(
    model: Model = DEFAULT_CAPTIONER,
    translators: Model | Sequence[Model] = (),
    *,
    settings: Mapping[str, Any] | None = None,
    glossary: GlossarySource | None = None,
    catalog: PathLike | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    limits: ServerLimits | None = None,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Answer requests until SIGTERM or Ctrl-C, and then finish those in hand.

    Args:
        model: A captioner or a translator, as a name, a run folder or a loaded model.
        translators: Translators for the captions and for texts.
        settings: Changes to how `model` decodes, as for `load`.
        glossary: Terms and sentences with a fixed translation, as `with_glossary` takes them.
        catalog: An `output_dir` of `caption`, to browse, search and correct. The default models
            are then loaded only when a request needs them.
        host: The address to listen on. The default can be reached only from this machine.
        port: The port to listen on, or 0 for any free one.
        token: A bearer token that `/v1/` and `/metrics` then require.
        limits: How much the server accepts.
        on_ready: Called with the server's address once it is ready.

    Raises:
        UserError: If the `serve` extra is missing, the address cannot be used, or a model or the
            catalog cannot be served.
    """
    if missing := [name for name in _EXTRA if importlib.util.find_spec(name) is None]:
        raise UserError(
            f"The server needs {', '.join(missing)}. In the project's folder: "
            'pip install ".[serve]"'
        )
    import uvicorn

    from msvdtr_tf.serving.app import create_app

    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise UserError("The token must be one or more ASCII letters, digits or punctuation marks.")
    with _listen(host, port) as listener:  # first, so that a taken port is reported at once
        address, port = listener.getsockname()[:2]
        if token is None and not ipaddress.ip_address(address).is_loopback:
            logger.warning(
                "There is no token, so anyone who can reach %s can use the server.", host
            )
        others = [translators] if isinstance(translators, Model) else translators
        archive = None if catalog is None else Catalog(catalog)
        load = partial(Service, model, others, settings, glossary)
        # A mistake in what the user chose should show at once.
        has_defaults = model == DEFAULT_CAPTIONER and not (others or settings or glossary)
        can_wait = archive is not None and has_defaults
        app = create_app(load if can_wait else load(), limits, token, archive)
        if on_ready:
            on_ready(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    # asyncio sends small answers at once only if the socket states that its protocol is TCP.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another `host` or `port`."
        ) from error
    return listener
