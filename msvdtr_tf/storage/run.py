"""The run folder, which holds everything needed to decode or, with the data, to resume."""

import hashlib
import json
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Self

import tomli_w

from msvdtr_tf.config import Config, validate
from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import write_text
from msvdtr_tf.storage.locks import file_lock
from msvdtr_tf.storage.manifest import MANIFEST, read_manifest, write_manifest

FORMAT_VERSION = 2  # format 1 has no splits.json
PACKED_FILES = "files"  # the field of the manifest in which `pack` lists what it wrote


def config_as_toml(config: Config) -> str:
    return tomli_w.dumps(config.model_dump(exclude_none=True))


def splits_checksum(record: Mapping[str, Any]) -> str:
    """Return the checksum that a manifest holds of its run's split record."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class RunFolder:
    """Reads and writes the files of a run, the folder at `path` that `fit` trains in."""

    path: Path
    is_pretrained: ClassVar[bool] = False  # whether it stands for a model that fit did not train

    @classmethod
    def numbered(cls, task: str) -> Self:
        """Return the first `runs/<task>-N` that does not exist."""
        paths = (Path("runs", f"{task}-{number}") for number in count(1))
        return cls(next(path for path in paths if not path.exists()))

    @property
    def reference(self) -> str:
        """What `load` takes to open this model again, from any working directory."""
        return str(self.path.resolve())

    @property
    def name(self) -> str:
        """A short name for the model, without any folders."""
        return self.path.resolve().name

    @property
    def has_own_data(self) -> bool:
        """Whether the manifest says what it was trained on. That of a packed run does not."""
        return not self.is_pretrained and PACKED_FILES not in self.read_manifest()

    @property
    def best_model(self) -> Path:
        return self.path / "best.keras"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    def tokenizer(self, side: str) -> Path:
        return self.path / f"{side}_tokenizer"

    @property
    def is_set_up(self) -> bool:
        """Whether creating the run was completed. Its manifest comes first and its config last."""
        return (self.path / MANIFEST).is_file() and (self.path / "config.toml").is_file()

    def require_unused(self) -> None:
        """Refuse a path where a new run would overwrite anything."""
        if self.is_set_up:
            self.read_manifest()
            raise UserError(
                f"{self.path} already holds a run. Add `resume` to go on with it, or give "
                "another `out`."
            )
        if (self.path / MANIFEST).is_file():
            self.read_manifest()  # a run that died while it was set up has nothing to lose
        elif self.path.is_file() or any(self.path.glob("[!.]*")):
            raise UserError(f"{self.path} is not an empty folder. Give another `out`.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from training here, and clear what a killed one left."""
        self._refuse_links_out()
        with file_lock(self.path / ".lock", wait=False) as held:
            if not held:
                raise UserError(f"Another process is training in {self.path}.")
            for partial in self.path.rglob(".partial-*"):
                with suppress(OSError):  # the next write will say what is wrong with the folder
                    partial.unlink()
            yield

    def _refuse_links_out(self) -> None:
        """Refuse links that lead outside the run, through which training could alter any file."""
        home = self.path.resolve()
        for link in filter(Path.is_symlink, self.path.rglob("*")):
            if not Path(os.path.realpath(link)).is_relative_to(home):
                raise UserError(
                    f"{link} is a link that leads out of the run, and training writes only inside "
                    "it. Replace the link with a copy, or remove it."
                )

    def write_manifest(self, fields: Mapping[str, Any]) -> None:
        write_manifest(self.path, "run", FORMAT_VERSION, fields)

    def read_manifest(self) -> dict[str, Any]:
        manifest = read_manifest(self.path, "run", FORMAT_VERSION)
        if lacking := [field for field in ("features", "sources") if field not in manifest]:
            raise UserError(
                f"{self.path / MANIFEST} is damaged: it lacks {lacking[0]}. Restore it."
            )
        return manifest

    def write_splits(self, record: Mapping[str, Any]) -> None:
        write_text(self.path / "splits.json", json.dumps(record) + "\n")

    def read_splits(self) -> Mapping[str, Any] | None:
        """Return the record of the run's splits, or None for a run of format 1."""
        entry, path = self.read_manifest().get("splits"), self.path / "splits.json"
        if entry is None:
            return None
        try:
            record: dict[str, Any] = json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise UserError(f"{path} is missing or damaged: {error}. Restore it.") from error
        if splits_checksum(record) != entry["checksum"]:
            raise UserError(f"{path} was changed, or belongs to another run. Restore it.")
        return record

    def write_config(self, config: Config) -> None:
        write_text(self.path / "config.toml", config_as_toml(config))

    def read_config(self) -> Config:
        self.read_manifest()
        path = self.path / "config.toml"
        try:
            return validate(Config, tomllib.loads(path.read_text("utf-8")))
        except (OSError, ValueError, RecursionError, UserError) as error:
            raise UserError(f"{path} is missing or damaged: {error}") from error

    def write_history(self, records: Sequence[Mapping[str, Any]]) -> None:
        write_text(self.path / "history.jsonl", "".join(f"{json.dumps(r)}\n" for r in records))

    def read_history(self) -> list[dict[str, Any]]:
        path = self.path / "history.jsonl"
        try:
            lines = path.read_text("utf-8").splitlines() if path.exists() else []
            return [json.loads(line) for line in lines]
        except (OSError, ValueError, RecursionError) as error:
            raise UserError(f"{path} is damaged: {error}. Restore it, or delete it.") from error


@dataclass(frozen=True)
class RemoteRun(RunFolder):
    """A run's description held in memory, for a worker machine that cannot read its folder."""

    manifest: Mapping[str, Any]
    config: Config
    splits: Mapping[str, Any] | None

    def read_manifest(self) -> dict[str, Any]:
        return dict(self.manifest)

    def read_config(self) -> Config:
        return self.config

    def read_splits(self) -> Mapping[str, Any] | None:
        return self.splits


@dataclass(frozen=True)
class PretrainedRun(RemoteRun):
    """Stands in for the run folder of a pretrained model, which was not trained here.

    Its `path` is the model's name, or the folder of its published files.
    """

    splits: Mapping[str, Any] | None = None
    is_pretrained: ClassVar[bool] = True

    @property
    def reference(self) -> str:
        """The model's name, or the absolute path of its published files."""
        return super().reference if (self.path / "config.json").is_file() else self.path.as_posix()
