import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import refuse_overwrite


def test_a_file_is_protected_as_itself_in_its_folder_and_as_standard_input(tmp_path, monkeypatch):
    (path := tmp_path / "a.tsv").write_text("x")
    with path.open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        for source in (path, tmp_path, "-"):
            with pytest.raises(UserError, match="would replace an input"):
                refuse_overwrite([None, path], [None, tmp_path / "absent", source])
    refuse_overwrite([tmp_path / "new.tsv"], [tmp_path])
    refuse_overwrite([path], [tmp_path / "other.tsv"])
