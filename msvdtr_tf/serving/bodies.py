"""Reads a request's upload, JSON and options, within the server's limits."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path, PureWindowsPath
from tempfile import NamedTemporaryFile, gettempdir
from typing import IO, Any, NamedTuple, TypeVar
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.serving.limits import MAX_JSON_MB, MAX_SILENCE_SECONDS, OverLimit

logger = logging.getLogger(__name__)
Options = TypeVar("Options", bound=BaseModel)
Fields = Iterable[tuple[str, Any]]

_FORM_BYTES = 4096  # for the lines around an uploaded file, so that a file at the limit fits


class Upload(NamedTuple):
    """A received file: where it lies, the name that the client gave it, and the other fields."""

    path: Path
    name: PureWindowsPath  # this kind of path splits at either slash
    fields: Fields


class _UploadParser(MultiPartParser):
    """Writes the file under a name that FFmpeg can open. Starlette's own would have none."""

    def __init__(self, request: Request, cleanup: ExitStack) -> None:
        chunks = _chunks(request, request.app.state.limits.upload_mb)
        super().__init__(request.headers, chunks, max_files=1, max_fields=16, max_part_size=1024)
        self._cleanup = cleanup

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        if upload := self._current_part.file:
            # The ending tells a one-frame GIF from a video. No more of the name reaches the disk.
            ending = re.search(r"\.[A-Za-z0-9]{1,8}\Z", upload.filename or "")
            upload.file.close()
            file: Any = NamedTemporaryFile(prefix="msvdtr-upload-", suffix=ending and ending[0])  # noqa: SIM115
            self._cleanup.callback(_discard, file)
            upload.file = file


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing writes the rest, which fails on a full disk
        file.close()


async def read_upload(request: Request, cleanup: ExitStack) -> Upload:
    """Receive the multipart field `file` into a temporary file, which `cleanup` deletes."""
    form = FormData()
    try:
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            form = await _UploadParser(request, cleanup).parse()
    except MultiPartException as error:
        raise UserError(error.message) from error
    except OSError as error:
        logger.error("Cannot store an upload in %s: %s.", gettempdir(), error.strerror)
        raise HTTPException(503, f"The server cannot store the file: {error.strerror}.") from error
    upload = form.get("file")
    if not isinstance(upload, UploadFile):
        raise UserError(
            "Upload a video or an image as the multipart field `file`. The server does not open "
            "addresses or paths."
        )
    # Browsers and curl escape only quotes and line breaks in a name.
    name = re.sub("%22|%0D|%0A", lambda escape: unquote(escape[0]), upload.filename or "")
    fields = [field for field in form.multi_items() if field[1] is not upload]
    return Upload(Path(upload.file.name), PureWindowsPath(name), fields)


async def read_json(request: Request, example: str) -> Fields:
    """Return the fields of a body that is a JSON object, such as `example`."""
    content = b"".join([chunk async for chunk in _chunks(request, MAX_JSON_MB)])
    try:
        body = json.loads(content)
        json.dumps(body, ensure_ascii=False).encode()  # JSON can spell half of a character
    except (ValueError, RecursionError) as error:
        raise UserError(f"The body is not JSON in UTF-8: {error}.") from error
    if not isinstance(body, dict):
        raise UserError(f"The body must be an object, as in {example}.")
    return body.items()


def read_options(kind: type[Options], request: Request, body: Fields = ()) -> Options:
    """Check the fields of the body and of the query string together."""
    fields: dict[str, Any] = {}
    for name, value in [*request.query_params.multi_items(), *body]:
        if name not in kind.model_fields:
            raise UserError(f"There is no option `{name}`. {suggest(name, kind.model_fields)}")
        if name in fields:
            raise UserError(f"`{name}` is given twice. Give it once.")
        fields[name] = value
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}.") from error


async def _chunks(request: Request, megabytes: int) -> AsyncGenerator[bytes, None]:
    """Yield the body, unless it stalls or is over the limit, by its stated length or in fact."""
    stated, received = int(request.headers.get("content-length", 0)), 0
    stream = request.stream()
    while max(stated, received) <= megabytes * 1_000_000 + _FORM_BYTES:
        try:
            async with asyncio.timeout(MAX_SILENCE_SECONDS):
                chunk = await anext(stream, None)
        except TimeoutError:
            detail = f"No more of the request arrived for {MAX_SILENCE_SECONDS} seconds."
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        if chunk is None:
            return
        received += len(chunk)
        yield chunk
    raise OverLimit(f"The request is over this server's limit of {megabytes} MB.")
