import pytest

from msvdtr_tf.storage.locks import file_lock


def test_a_lock_is_held_by_one_at_a_time_and_freed_after_an_error(tmp_path):
    path = tmp_path / "new/.lock"
    with pytest.raises(KeyError), file_lock(path) as first, file_lock(path, wait=False) as second:
        assert (first, second) == (True, False)
        raise KeyError
    with file_lock(path, wait=False) as third:
        assert third
