"""The forms of an answer that the routes share: JSON, a result file and an error."""

import json
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from msvdtr_tf.archive import NotInCatalog
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.segments import CaptionedFile
from msvdtr_tf.inference.writers import Writer
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.serving.limits import OverLimit
from msvdtr_tf.serving.service import ModelsUnavailable

_STATUSES = {NotInCatalog: 404, OverLimit: 413, ModelsUnavailable: 503}
_FILE_TYPES = {"srt": "application/x-subrip; charset=utf-8", "vtt": "text/vtt", "csv": "text/csv"}


class Json(JSONResponse):
    """JSON in which the stray bytes of a file name that is not UTF-8 become escapes."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")


def result_file(result: CaptionedFile, format: str, target: str | None = None) -> Response:
    """Answer with the file that `caption` would write, in the languages of `target` or in all."""
    languages = list(result.segments[0].captions) if result.segments else []
    if target:
        wanted = list(dict.fromkeys(map(base_language, target.split(","))))
        if not set(wanted) <= set(languages):
            raise UserError(f"These captions are in {' and '.join(languages)}, not in {target}.")
        languages = wanted
    writer = Writer(format, is_timed=True)
    content = writer.header(languages) + writer.render(result.in_languages(languages))
    # These formats have no place for an error. A header's value must be ASCII on one line.
    headers = {"Caption-Error": json.dumps(result.error)[1:-1]} if result.error else None
    return Response(content, headers=headers, media_type=_FILE_TYPES[format])


def describe_error(error: Exception) -> tuple[int, str]:
    """Return an error's status, and what the client may be told of it."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):  # only ids are left to FastAPI to check
        return 400, "An id must be a whole number."
    if isinstance(error, UserError):
        return _STATUSES.get(type(error), 400), str(error)
    return 500, "The server failed. Its log has the cause."
