"""Finds the installed packages that add architectures, presets, models and backbones.

A plug-in is imported only when one of its names is used.
"""

import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msvdtr_tf.errors import UserError

ARCHITECTURES = "msvdtr_tf.architectures"


def installed(group: str) -> tuple[EntryPoint, ...]:
    """Return all plug-ins' entry points in a group. Each has a name and the place of its object."""
    return _scan(group, tuple(sys.path))


@cache
def _scan(group: str, search_path: tuple[str, ...]) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=group))


def offer(group: str, kind: str, name: str) -> EntryPoint | None:
    """Return the entry point that adds `name`, if there is one. `kind` is for messages."""
    offers = [entry for entry in installed(group) if entry.name == name]
    if len(offers) > 1:
        packages = " and ".join(sorted(map(package_of, offers)))
        raise UserError(f"Both {packages} add the {kind} {name}. Uninstall one.")
    return offers[0] if offers else None


def load(entry: EntryPoint, kind: str, check: Callable[[Any], Any] = lambda found: found) -> Any:
    """Import a plug-in's object and pass it through `check`. A failure names the plug-in."""
    try:
        return check(entry.load())
    except Exception as error:  # importing another package can raise anything
        raise UserError(
            f"The plug-in {package_of(entry)} cannot supply the {kind} {entry.name} from "
            f"{entry.value}. Repair or uninstall it. The cause: {error}"
        ) from error


def package_of(entry: EntryPoint) -> str:
    """Return the name under which a plug-in was installed."""
    return entry.dist.name if entry.dist else entry.module


def preset_files() -> list[Path]:
    """Return the TOML files in the `presets` folder beside each plug-in's module."""
    files: set[Path] = set()
    for entry in installed(ARCHITECTURES):
        top, *rest = entry.module.split(".")
        spec = find_spec(top)  # with a dotted name, it would import the package
        for root in (spec and spec.submodule_search_locations) or ():
            module = Path(root, *rest)
            files.update((module if module.is_dir() else module.parent).glob("presets/[!.]*.toml"))
    return sorted(files)
