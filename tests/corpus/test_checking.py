from msvdtr_tf.corpus import check_corpus

HEADER = "id\ten\ttr\n"
GUITAR = "a man is playing the guitar\tbir adam gitar çalıyor\n"


def test_a_clean_corpus_has_no_problems(read):
    corpus = read({"train.tsv": f"{HEADER}v1\t{GUITAR}v2\ta panda climbs\tpanda tırmanıyor\n"})
    assert not any(problem.count for problem in check_corpus(corpus, None, ["v1", "v2"]).values())


def test_each_planted_fault_is_found_at_its_line(read, tmp_path):
    train = [
        f"v1\t{GUITAR}",
        "v1\tA man is playing the guitar.\tBir adam gitar çalıyor.\n",
        "v2\ta dog is running\t\n",
        "v2\tein Hund läuft über die Wiese\tbir köpek çayırda koşuyor\n",
        "v2\ta small brown dog is running across the field after a red ball\tköpek\n",
        "v2\t\t\n",
    ]
    files = {"train.tsv": HEADER + "".join(train), "test.tsv": f"{HEADER}v1\t{GUITAR}"}
    corpus = read(files | {"clips/v1.mp4": "", "clips/v9.mp4": ""})
    problems = check_corpus(corpus, tmp_path / "data/clips")
    expected = {
        "clips_without_captions": "v9",
        "captions_without_clips": "v2",
        "leaked_clips": "v1 is in train and test",
        "leaked_pairs": "test.tsv:2",
        "duplicates": "train.tsv:3 repeats line 2",
        "empty_rows": "train.tsv:4 has no words in tr",
        "wrong_language": "train.tsv:5: the en text looks like de",
        "unequal_length": "train.tsv:6",
        "dropped_rows": "1 blank text",
    }
    assert {kind: problem.count for kind, problem in problems.items()} == dict.fromkeys(expected, 1)
    for kind, finding in expected.items():
        assert finding in problems[kind].findings[0]
