"""Reads and writes manifest.json, which gives a stored folder's kind and format version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import write_text

MANIFEST = "manifest.json"


def write_manifest(folder: Path, kind: str, version: int, fields: Mapping[str, Any]) -> None:
    content = {"kind": kind, "format_version": version, **fields}
    write_text(folder / MANIFEST, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def read_manifest(folder: Path, kind: str, newest_version: int) -> dict[str, Any]:
    """Read the manifest of a `kind` of folder, such as "run", refusing a newer format."""
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise UserError(f"{folder} is not a {kind}: {cause}.")
    try:
        content = json.loads(path.read_bytes())
        found, version = content["kind"], int(content["format_version"])
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise UserError(f"{path} is damaged or is not a {kind}'s manifest: {error!r}.") from error
    if found != kind:
        raise UserError(f"{folder} is a {found}, not a {kind}.")
    if version > newest_version:
        raise UserError(
            f"{folder} has format version {version}, and this msvdtr-tf reads up to "
            f"{newest_version}. Upgrade msvdtr-tf."
        )
    return content
