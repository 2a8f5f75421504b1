"""Reads a request's upload and options."""

import asyncio
import logging
import re
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from tempfile import NamedTemporaryFile, gettempdir
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from msvdtr_tf.errors import UserError, suggest

logger = logging.getLogger(__name__)
Options = TypeVar("Options", bound=BaseModel)
Fields = Iterable[tuple[str, Any]]


async def read_upload(request: Request, cleanup: ExitStack) -> tuple[Path, str, Fields]:
    """Return a temporary copy of the file, its name without the ending, and the other fields."""
    try:
        async with request.form(max_files=1, max_fields=16, max_part_size=1024) as form:
            upload = form.get("file")
            if not isinstance(upload, UploadFile):
                raise UserError(
                    "Upload a video or an image as the multipart field `file`. The server does "
                    "not open addresses or paths."
                )
            name = PureWindowsPath(upload.filename or "")  # splits at either kind of slash
            # The ending tells a one-frame GIF from a video. No more of the name reaches the disk.
            ending = name.suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,8}", name.suffix) else ""
            copy = cleanup.enter_context(NamedTemporaryFile(prefix="msvdtr-upload-", suffix=ending))  # noqa: SIM115
            await asyncio.to_thread(shutil.copyfileobj, upload.file, copy)
            copy.flush()
            fields = [field for field in form.multi_items() if field[1] is not upload]
    except OSError as error:
        logger.error("Cannot store an upload in %s: %s.", gettempdir(), error.strerror)
        raise HTTPException(503, f"The server cannot store the file: {error.strerror}.") from error
    return Path(copy.name), name.stem, fields


def read_options(kind: type[Options], request: Request, body: Fields) -> Options:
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
