from msvdtr_tf.datasets.sources import Sources
from tests.tiny_runs import write_corpus


def test_data_without_a_val_split_holds_whole_clips_out_of_train(tmp_path):
    data, _ = write_corpus(tmp_path / "data")
    (data / "val.tsv").unlink()
    splits = Sources(data).read_corpus().splits
    train, val = ({row.clip for row in splits[name]} for name in ("train", "val"))
    assert (len(train), len(val), len(splits["test"])) == (32, 4, 18)
    assert not train & val
    assert all(clip.startswith("train") for clip in val)
