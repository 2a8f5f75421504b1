"""Downloads published models from the Hugging Face Hub, at pinned revisions."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import cache_folder, write_text

_LARGE_BYTES = 2**24
_STATUS_MEANINGS = {
    401: "There is no such model, or it is private and needs a token in HF_TOKEN.",
    403: "Access is forbidden: the model is gated, or a proxy or mirror does not allow it.",
    404: "There is no such model, revision or file.",
}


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
        message = f"Cannot download {name} of {repository}: {_cause(error)}\n{mend}"
        raise (MissingFile if is_absent else UserError)(message) from error


def _cause(error: BaseException) -> str:
    """Find the first cause, which the Hub's client wraps in advice to check the connection."""
    from huggingface_hub.errors import OfflineModeIsEnabled

    while True:
        if isinstance(error, OfflineModeIsEnabled):
            return "it is not in the cache, and HF_HUB_OFFLINE forbids downloads."
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return f"the Hub answered {status}. {_STATUS_MEANINGS.get(status, 'Try again later.')}"
        if error.__cause__ is None:
            return str(error).strip().partition("\n")[0] or type(error).__name__
        error = error.__cause__


def sha256_of(path: Path) -> str:
    """Return a file's SHA-256. That of a large file is remembered until the file changes.

    Raises:
        UserError: The file cannot be read.
    """
    try:
        status = path.stat()
        state = f"{path.resolve()!r} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        note = cache_folder() / "checksums" / hashlib.sha256(state.encode()).hexdigest()
        with suppress(OSError, ValueError):
            return note.read_text("ascii")
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    if status.st_size >= _LARGE_BYTES:
        with suppress(UserError):  # without a cache to write to, it is only slower
            write_text(note, checksum)
    return checksum
