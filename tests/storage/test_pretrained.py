import hashlib

import huggingface_hub
import pytest

from msvdtr_tf import UserError
from msvdtr_tf.storage.pretrained import HubModel, sha256_of

MODEL = HubModel("maker/model", "a" * 40, {"weights": hashlib.sha256(b"whole").hexdigest()})


def test_a_download_is_pinned_and_checked(tmp_path, monkeypatch):
    def download(repository, name, revision):
        assert (repository, revision) == ("maker/model", "a" * 40)
        return str(tmp_path / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    (tmp_path / "weights").write_bytes(b"whole")
    assert MODEL.fetch("name it") == tmp_path
    (tmp_path / "weights").write_bytes(b"cut")
    with pytest.raises(UserError, match=r"weights is damaged.*\nTo use a local copy.*and name it"):
        MODEL.fetch("name it")


@pytest.mark.parametrize("error", [ConnectionError("no route"), PermissionError("403\nDetails")])
def test_a_failed_download_says_how_to_use_a_local_copy(monkeypatch, error):
    def download(*_, **__):
        raise error

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(UserError, match=r"Cannot download.*: (no route|403)\n.*model/tree/a{40}"):
        MODEL.fetch("name it")


def test_a_missing_file_has_no_checksum(tmp_path):
    with pytest.raises(UserError, match="Cannot read"):
        sha256_of(tmp_path / "absent")
