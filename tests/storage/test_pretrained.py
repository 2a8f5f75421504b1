import hashlib

import pytest

from msvdtr_tf import UserError
from msvdtr_tf.storage.pretrained import HubModel, sha256_of
from tests.mock_hub import COMMIT

MODEL = HubModel("maker/model", COMMIT, {"weights": hashlib.sha256(b"whole").hexdigest()})


@pytest.fixture
def published(hub, tmp_path):
    (tmp_path / "weights").write_bytes(b"whole")
    hub.models["maker/model"] = tmp_path
    return hub


def test_a_download_is_pinned_and_checked(published):
    folder = MODEL.fetch("name it")
    assert (folder / "weights").read_bytes() == b"whole"
    assert set(published.asked) == {("maker/model", COMMIT, "weights")}
    (folder / "weights").write_bytes(b"cut")
    with pytest.raises(UserError, match=r"is damaged.*\nTo use a local copy.*and name it"):
        MODEL.fetch("name it")


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_is_asked_again(published, status):
    published.faults += [status, status]
    assert (MODEL.fetch("name it") / "weights").read_bytes() == b"whole"


@pytest.mark.parametrize(
    ("status", "cause"), [(403, "403. Access is forbidden"), (404, "404. There is no such model")]
)
def test_a_refusal_gives_its_true_cause_and_a_mend(hub, status, cause):
    hub.faults += [status] * 3
    with pytest.raises(UserError, match=rf"the Hub answered {cause}.*\n.*model/tree/{COMMIT}"):
        MODEL.fetch("name it")


def test_offline_mode_is_named(published, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE forbids"):
        MODEL.fetch("name it")
    assert not published.asked


def test_a_large_file_is_read_once_until_it_changes(tmp_path, monkeypatch):
    (path := tmp_path / "large").write_bytes(content := bytes(2**24))
    assert sha256_of(path) == hashlib.sha256(content).hexdigest()
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert sha256_of(path) == hashlib.sha256(content).hexdigest()
    path.write_bytes(content := b"x" * 2**24)
    assert sha256_of(path) == hashlib.sha256(content).hexdigest()


def test_a_missing_file_has_no_checksum(tmp_path):
    with pytest.raises(UserError, match="Cannot read"):
        sha256_of(tmp_path / "absent")
