import pytest
from filelock import FileLock

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.locks import claim, exclusively, file_lock


def test_a_lock_is_held_by_one_at_a_time_and_freed_after_an_error(tmp_path):
    path = tmp_path / "new/.lock"
    with pytest.raises(KeyError), file_lock(path) as first, file_lock(path, wait=False) as second:
        assert (first, second) == (True, False)
        raise KeyError
    with file_lock(path, wait=False) as third:
        assert third


def test_the_lock_file_of_an_earlier_release_is_honoured(tmp_path):
    with FileLock(tmp_path / ".out.lock"):
        with claim(tmp_path / "out", wait=False) as held:
            assert not held
        with pytest.raises(UserError, match="Another process"), exclusively(tmp_path / "out"):
            pass
