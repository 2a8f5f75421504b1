"""What a finished run leaves for its table."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import write_text
from msvdtr_tf.training.validation import Outputs

_FILE = "result.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Result:
    """The test split's outputs, kept as text so that any metric can be computed later."""

    outputs: Outputs
    parameters: int
    vocabulary: int

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / _FILE).is_file()

    def write(self, folder: Path) -> None:
        content = {"format_version": _FORMAT_VERSION, **asdict(self)}
        write_text(folder / _FILE, json.dumps(content, ensure_ascii=False) + "\n")

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / _FILE
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] > _FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer msvdtr-tf. Upgrade msvdtr-tf.")
            return cls(Outputs(**stored["outputs"]), stored["parameters"], stored["vocabulary"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise UserError(
                f"{path} is damaged: {error!r}. Remove it, and the run is decoded again."
            ) from error
