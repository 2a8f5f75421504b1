"""Downloads published models from the Hugging Face Hub, at pinned revisions."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msvdtr_tf.errors import UserError


class MissingFile(UserError):
    """A model on the Hub has no file of some name."""


@dataclass(frozen=True)
class HubModel:
    """The files that we need of one revision of a model.

    Attributes:
        repository: The model's name on the Hub, such as `google/siglip-base-patch16-224`.
        revision: A commit hash. With a branch name, the files could change under a stored run.
        files: The SHA-256 of each file, by name. None skips the check for that file.
    """

    repository: str
    revision: str
    files: Mapping[str, str | None]

    @property
    def address(self) -> str:
        """The web page that lists the files."""
        return f"https://huggingface.co/{self.repository}/tree/{self.revision}"

    def fetch(self, local_copy: str) -> Path:
        """Download the files that the Hub's cache lacks, with a progress bar, and check them all.

        Args:
            local_copy: How to use a folder of the files instead, such as "give that folder as the
                model". It ends each error message.

        Returns:
            The folder in the cache that holds the files.

        Raises:
            UserError: A download fails, or a file is not the published one.
        """
        mend = (
            f"To use a local copy, save {', '.join(self.files)} from {self.address} in one "
            f"folder, and {local_copy}."
        )
        for name, checksum in self.files.items():
            path = download(self.repository, self.revision, name, mend)
            if checksum is not None and sha256_of(path) != checksum:
                raise UserError(
                    f"{path.resolve()} is damaged: its checksum is not that of the published "
                    f"{name}. Delete it, and it is downloaded again.\n{mend}"
                )
        return path.parent


def download(repository: str, revision: str | None, name: str, mend: str) -> Path:
    """Return one file of a model from the Hub's cache, downloading it if it is not there.

    Without a `revision`, the one that is in the cache stays in use. The file's folder is named
    after its revision, and the model's other files arrive beside it.

    Raises:
        MissingFile: The model has no such file.
        UserError: The download fails. `mend` ends the message.
    """
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        cached = hub.try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hub.hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        is_absent = isinstance(error, EntryNotFoundError)
        is_absent &= not isinstance(error, LocalEntryNotFoundError)
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        message = f"Cannot download {name} of {repository}: {cause}\n{mend}"
        raise (MissingFile if is_absent else UserError)(message) from error


def sha256_of(path: Path) -> str:
    """Return a file's SHA-256. A process reads the file again only if it has changed.

    Raises:
        UserError: The file cannot be read.
    """
    try:
        status = path.stat()
        return _sha256(path.resolve(), status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


@cache
def _sha256(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
