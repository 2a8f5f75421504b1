"""Finds a run in a folder or on the Hub, and keeps a downloaded one from naming local files."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msvdtr_tf import catalog
from msvdtr_tf.config import Config
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.errors import UserError
from msvdtr_tf.models.registry import architecture_of, complete_model_settings
from msvdtr_tf.presets import changed
from msvdtr_tf.storage.manifest import MANIFEST
from msvdtr_tf.storage.pretrained import MissingFile, download
from msvdtr_tf.storage.run import PACKED_FILES, RunFolder

_HUB_RUN = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?")
_RUN_FILE = re.compile(r"config\.toml|best\.keras|ngrams\.json|(source|target)_tokenizer/\w[\w.-]*")
_MOST_FILES = 32
# Paths that say where training found its files. Decoding can do without them.
_WITHOUT_PATHS = {
    "source": {"tokenizer": None},
    "target": {"tokenizer": None},
    "video": {"weights": None},
}


@dataclass(frozen=True)
class DownloadedRun(RunFolder):
    """A packed run in the Hub's cache. Whatever it says of its author's files is ignored."""

    repository: str

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def reference(self) -> str:
        return f"hf://{self.repository}@{self.path.name}"

    def read_manifest(self) -> dict[str, Any]:
        manifest = super().read_manifest()
        return shareable_manifest(manifest, manifest.get(PACKED_FILES))

    def read_config(self) -> Config:
        return without_paths(super().read_config())


def find_run(model: str | Path) -> RunFolder:
    """Return the run in a folder, or download the one that `hf://owner/name[@revision]` names."""
    if (name := catalog.hub_name(model)) is None:
        if not Path(model).exists():
            raise UserError(
                f"{model} is not a run: there is no such folder. {catalog.supported_models()}"
            )
        return RunFolder(Path(model))
    if not (parts := _HUB_RUN.fullmatch(name)) or ".." in name:
        raise UserError(
            f"hf://{name} must be written as hf://owner/name or hf://owner/name@revision."
        )
    repository, mend = parts[1], "To use a local copy, give its folder as the model."
    not_packed = f"hf://{name} is not a run that `pack` wrote. {catalog.supported_models()}"
    try:
        run = DownloadedRun(download(repository, parts[2], MANIFEST, mend).parent, repository)
    except MissingFile as error:
        raise UserError(not_packed) from error
    files = run.read_manifest()[PACKED_FILES]
    if not isinstance(files, list) or len(files) > _MOST_FILES:
        raise UserError(not_packed)
    for file in map(str, files):
        if not _RUN_FILE.fullmatch(file):
            raise UserError(f"hf://{name} lists {file!r}, which is not a file of a run.")
        download(repository, run.path.name, file, mend)
    return run


def shareable_manifest(manifest: dict[str, Any], files: Any) -> dict[str, Any]:
    """Return what decoding needs of a manifest, and the list of the run's files."""
    kept = {name: manifest.get(name) for name in ("package_version", "preset", "features")}
    return {**kept, "sources": Sources().to_dict(), PACKED_FILES: files}


def without_paths(config: Config) -> Config:
    # Each model setting is spelled out, so that none is taken from the weights file instead.
    return complete_model_settings(changed(config, _WITHOUT_PATHS))


def local_folders(config: Config) -> Iterator[str]:
    """Yield the settings that name another model by its folder instead of by its name."""
    names = {*catalog.MODELS.names(), *catalog.BACKBONES.names()}
    values = config.model_dump()
    keys = [f"model.{name}" for name in architecture_of(config).movable_settings]
    for key in [*keys, "check.model"]:
        section, name = key.split(".")
        if (value := values.get(section, {}).get(name)) and value not in names:
            yield key


def refuse_local_folders(run: RunFolder, config: Config, chosen: Collection[str]) -> None:
    """Refuse a shared run that names a folder, unless the user's `chosen` settings replace it."""
    for key in () if run.has_own_data else local_folders(config):
        if key not in chosen:
            raise UserError(
                f"{run.reference} was trained from a folder on its author's machine, and a shared "
                f"run may not read outside itself. Name your own copy in the setting {key}."
            )
