import pytest

from msvdtr_tf.corpus import describe, find_clips, read_corpus


@pytest.mark.parametrize(
    ("name", "languages", "rows", "clips"),
    [
        ("formats/coco_captions_tr.json", "tr", 500, 500),
        ("formats/mlds_label.json", "en", 1674, 100),
        ("formats/msvd_turkish_ten_rows.tsv", "en tr", 10, 1),
        ("formats/turkish_windows1254.txt", "tr", 500, 0),
        ("formats/video_corpus.csv", "en", 119, 4),
        ("flickr/en_de", "en de", 7478, 7478),
        ("multi30k", "en de", 31014, 0),
    ],
)
@pytest.mark.slow
def test_files_as_users_bring_them(real_data, name, languages, rows, clips):
    corpus = read_corpus(real_data / name)
    assert corpus.languages == tuple(languages.split())
    assert (len(list(corpus.rows())), len(corpus.clip_ids())) == (rows, clips)


def test_windows_1254_is_not_mojibake(real_data):
    corpus = read_corpus(real_data / "formats/turkish_windows1254.txt")
    texts = {row.texts["tr"] for row in corpus.rows()}
    assert "Odada sobanın üstünde iki dizüstü bilgisayar." in texts


def test_msvd_gives_the_papers_table_1(real_data):
    corpus = read_corpus(real_data / "msvd/full_english")
    counted = describe(corpus)
    english = counted.languages["en"]
    row = (counted.clips, counted.captions, english.words, english.vocabulary)
    assert row == (1970, 80827, 567874, 12592)
    assert len(find_clips(corpus, real_data / "msvd/clips")) == 561


def test_msvd_in_one_file_of_youtube_names_keeps_its_split(real_data, tmp_path):
    mapping = (real_data / "msvd/full_english/youtube_mapping.txt").read_text().splitlines()
    names = [line.split()[0] for line in mapping]
    (tmp_path / "all.txt").write_text("".join(f"{name} a man runs\n" for name in names))
    splits = read_corpus(tmp_path / "all.txt").splits.values()
    clips = [[row.clip for row in rows] for rows in splits]
    assert clips == [names[:1200], names[1200:1300], names[1300:]]
