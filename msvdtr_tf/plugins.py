"""Finds the installed packages that add architectures and presets, without importing them."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path

GROUP = "msvdtr_tf.architectures"


def installed() -> tuple[EntryPoint, ...]:
    """Return the entry points of all plug-ins. Each has an architecture's name and its class."""
    return _scan(tuple(sys.path))


@cache
def _scan(search_path: tuple[str, ...]) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=GROUP))


def package_of(entry: EntryPoint) -> str:
    """Return the name under which a plug-in was installed."""
    return entry.dist.name if entry.dist else entry.module


def preset_files() -> list[Path]:
    """Return the TOML files in the `presets` folder beside each plug-in's module."""
    files: set[Path] = set()
    for entry in installed():
        top, *rest = entry.module.split(".")
        spec = find_spec(top)  # with a dotted name, it would import the package
        for root in (spec and spec.submodule_search_locations) or ():
            module = Path(root, *rest)
            files.update((module if module.is_dir() else module.parent).glob("presets/[!.]*.toml"))
    return sorted(files)
