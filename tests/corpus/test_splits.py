import pytest

from msvdtr_tf.corpus import ReadOptions, check_corpus
from msvdtr_tf.corpus.reading.reader import read_and_split
from msvdtr_tf.corpus.splits import draw_splits


def assert_apart(corpus, key, sizes):
    groups = [set(map(key, rows)) for rows in corpus.splits.values()]
    assert [len(group) for group in groups] == sizes
    assert len(set().union(*groups)) == sum(sizes)


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize(("source", "target"), [("en", "tr"), ("tr", "en"), ("tr", "de")])
def test_a_source_sentence_stays_in_one_split(read, numbered, source, target):
    lines = [f"{source}\t{target}"]
    lines += [f"Ev {n}{end}\thouse {n} {i}" for n in range(30) for i, end in enumerate(".!.")]
    if numbered:
        lines = [f"{number or 'id'}\t{line}" for number, line in enumerate(lines)]
    corpus = read({"x.tsv": "\n".join(lines)}, held_out=0.1, source=source, target=target)
    assert_apart(corpus, lambda row: row.texts[source][:-1], [24, 3, 3])


def test_clips_that_share_a_caption_are_still_split_by_clip(read):
    lines = [f"c{n}.jpg\tcat {n % 10}\tkedi {n % 10}\n" for n in range(50)]
    corpus = read({"x.tsv": "id\ten\ttr\n" + "".join(lines)}, held_out=0.1)
    assert_apart(corpus, lambda row: row.clip, [40, 5, 5])
    assert len({row.texts["en"] for row in corpus.splits["test"]}) > 1


def test_a_drawn_val_split_keeps_a_video_s_spans_together(write):
    header = "id\tstart\tend\ttr\n"
    spans = "".join(f"v{n}\t{s}\t{s + 2}\tbir at\n" for n in range(30) for s in range(4))
    data = write({"train.tsv": header + spans, "test.tsv": f"{header}w\t0\t1\tat\n"})
    corpus = read_and_split(data, ReadOptions(), draw_splits)
    assert_apart(corpus, lambda row: corpus.spans[row.clip].video, [27, 1, 3])


def test_check_finds_a_source_sentence_with_another_translation_in_test(read):
    header = "id\ten\ttr\n"
    corpus = read({"train.tsv": f"{header}1\tGo.\tGit.\n", "test.tsv": f"{header}2\tgo\tGidin.\n"})
    assert check_corpus(corpus)["leaked_pairs"].count == 1
    assert check_corpus(corpus, source="tr")["leaked_pairs"].count == 0


def test_check_and_the_tokenizer_see_the_val_split_that_fit_draws(write, cli, tmp_path):
    words = "".join(f"c{n}\tsöz{n}\n" for n in range(20))
    data = write({"train.tsv": f"id\ttr\n{words}", "test.tsv": "id\ttr\nt\tat\n"})
    assert '"val"' in cli("data", "check", data, "--json").stdout
    cli("tokenizer", "train", "--data", data, "--segmentation", "word", "--out", tmp_path / "t")
    pieces = (tmp_path / "t/pieces.json").read_text("utf-8")
    splits = read_and_split(data, ReadOptions(), draw_splits).splits
    learned = {name: sum(f'"{r.texts["tr"]}"' in pieces for r in splits[name]) for name in splits}
    assert learned == {"train": 18, "val": 0, "test": 0}
