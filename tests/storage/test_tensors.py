"""Files of `torch.save`. Those in files/ were written by PyTorch 2.13, in its two formats."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from msvdtr_tf import UserError
from msvdtr_tf.storage.tensors import open_tensors

FILES = Path(__file__).parent / "files"
BOTH = pytest.mark.parametrize("name", ["archive.bin", "old.bin"])


def read_all(path):
    with open_tensors(path) as read:
        return {name: read(name).tolist() for name in read.names}


def with_pickle(path, change):
    with zipfile.ZipFile(FILES / "archive.bin") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(".pkl") else old.read(name))
    return path


@BOTH
def test_shared_strided_and_short_tensors_are_read(name):
    base = np.arange(24).reshape(4, 6)
    assert read_all(FILES / name) == {
        **dict.fromkeys(("whole", "tied", "half", "brain"), base.tolist()),
        "view": base[1:3, 2:].T.tolist(),
        "ids": [0, 1, 2],
    }


@BOTH
def test_a_file_that_was_cut_is_refused(name, tmp_path):
    content = (FILES / name).read_bytes()
    for length in (0, 30, len(content) // 2, len(content) - 9):
        (tmp_path / name).write_bytes(content[:length])
        with pytest.raises(UserError, match="damaged"):
            read_all(tmp_path / name)


def test_no_code_is_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "old.bin").write_bytes(trap := pickle.dumps(Trap()))
    for path in (tmp_path / "old.bin", with_pickle(tmp_path / "new.bin", lambda _: trap)):
        with pytest.raises(UserError, match=r"asks to run pathlib.*only tensors are read"):
            read_all(path)
    assert not (tmp_path / "ran").exists()


def test_a_tensor_cannot_reach_outside_its_data(tmp_path):
    def shift_the_view(content):
        assert content.count(b"QK\x08") == 1  # the view's offset, after its storage
        return content.replace(b"QK\x08", b"QK\x14")

    with pytest.raises(UserError, match="damaged"):
        read_all(with_pickle(tmp_path / "a.bin", shift_the_view))
