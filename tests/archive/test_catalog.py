"""Correcting and searching a catalog."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import msvdtr_tf
from msvdtr_tf.archive import Catalog, EditConflict, NotInCatalog
from msvdtr_tf.archive.searching import Index
from msvdtr_tf.errors import UserError
from tests.catalogs import add_video, shot

BICYCLE, CAT, SEA = np.eye(3, dtype=np.float32)
SHOTS = [
    shot(0, 2, "Bir adam yürüyor.", "A man walks.", embedding=BICYCLE, doubtful=True),
    shot(2, 4, "Küçük kediler uyuyor.", "Small cats sleep.", embedding=CAT, confidence=0.9),
    shot(4, 5, "", kind="blank"),
    shot(5, 9, "İzmir'de üç gemi.", "Three ships.", embedding=SEA),
]


@pytest.fixture
def add(tmp_path):
    def add(name, segments, content=None, **options):
        (tmp_path / name).write_text(content or name)
        return add_video(tmp_path / "out", tmp_path / name, segments, **options)

    return add


@pytest.fixture
def catalog(add, tmp_path):
    add("a.mp4", SHOTS)
    return Catalog(tmp_path / "out")


def starts(hits):
    return [hit.shot.segment.start for hit in hits]


def test_a_correction_is_stored_and_rewrites_the_subtitles(catalog):
    assert catalog.video(1).doubtful == 1
    assert catalog.correct(catalog.shots(1)[0], "Türkçe", " Bisikletli\n\nadam.\0") == []
    reopened = Catalog(catalog.folder)
    first = reopened.shots(1)[0]
    assert first.segment.captions == {"tr": "Bisikletli adam.", "en": "A man walks."}
    assert (first.corrected, first.segment.doubtful) == (("tr",), False)
    assert reopened.video(1).doubtful == 0
    assert "\nBisikletli adam.\n" in (catalog.folder / "a.tr.srt").read_text("utf-8")


def test_two_people_do_not_overwrite_each_other(catalog):
    seen = catalog.shots(1)[0]
    catalog.correct(seen, "tr", "Birinci.")
    with pytest.raises(EditConflict) as conflict:
        catalog.correct(seen, "tr", "İkinci.")
    assert conflict.value.shot.segment.captions["tr"] == "Birinci."
    catalog.correct(conflict.value.shot, "tr", "İkinci.")
    assert catalog.shot(seen.id).segment.captions["tr"] == "İkinci."


def test_a_correction_names_the_edited_file_that_it_leaves(catalog):
    (subtitles := catalog.folder / "a.tr.srt").write_text("mine")
    assert catalog.correct(catalog.shots(1)[0], "tr", "Yeni.") == [subtitles]
    assert subtitles.read_text() == "mine"


def test_a_correction_is_offered_where_the_same_english_recurs(catalog, add):
    other = add("b.mp4", SHOTS[:2])
    catalog.correct(catalog.shots(1)[0], "tr", "Adam geziyor.")
    shots = catalog.shots(other.id)
    assert [each.suggestions for each in shots] == [{"tr": "Adam geziyor."}, {}]
    assert shots[0].segment.captions["tr"] == "Bir adam yürüyor."


def test_a_changed_file_keeps_the_corrections_of_the_shots_that_it_still_has(catalog, add, caplog):
    for each in catalog.shots(1)[:2]:
        catalog.correct(each, "tr", f"Düzeltme {each.id}.")
    add("a.mp4", [SHOTS[0], shot(2, 4, "Bir ağaç.", "A tree.")], content="another cut")
    assert [each.captions["tr"] for each in catalog.result(1).segments] == [
        "Düzeltme 1.",
        "Bir ağaç.",
    ]
    assert "1 of its corrected shots" in caplog.text
    assert catalog.shots(add("b.mp4", SHOTS).id)[1].suggestions == {"tr": "Düzeltme 2."}


def test_mistakes_are_refused(catalog, tmp_path):
    first = catalog.shots(1)[0]
    for call, cause in [
        (lambda: catalog.correct(first, "de", "Ein Mann."), "no caption in de"),
        (lambda: catalog.correct(first, "tr", "a" * 1001), "at most 1,000"),
        (lambda: catalog.search(" ?! "), "needs a word"),
        (lambda: Catalog(tmp_path), "has no catalog"),
    ]:
        with pytest.raises(UserError, match=cause):
            call()
    with pytest.raises(NotInCatalog):
        catalog.shots(10**30)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 2", "Upgrade msvdtr-tf"),
        ("PRAGMA application_id = 0", "not a catalog"),
        ("UPDATE files SET stem = CAST('../outside' AS BLOB)", "names a file outside"),
    ],
)
def test_a_newer_or_foreign_catalog_is_refused(catalog, change, cause):
    first = catalog.shots(1)[0]
    with closing(sqlite3.connect(catalog.folder / "catalog.sqlite", isolation_level=None)) as file:
        file.execute(change)
    with pytest.raises(UserError, match=cause):
        catalog.correct(first, "tr", "Yeni.")


@pytest.mark.parametrize(
    ("query", "found"),
    [("kedi", [2]), ("KEDİLERİN", [2]), ("uc", [5]), ("izmir", [5]), ("ship", [5]), ("at", [])],
)
def test_words_are_found_in_any_case_form_and_language(catalog, query, found):
    assert starts(msvdtr_tf.search(catalog.folder, query)) == found


def test_a_shot_is_found_by_its_picture_where_its_caption_is_wrong(add, tmp_path):
    add("a.mp4", SHOTS, scorer="a scorer")
    index = Index(tmp_path / "out", lambda *_: 0.15 * BICYCLE + 0.02 * CAT + 0.01 * SEA)
    assert starts(index.search("bisiklet", 10)) == [0, 2, 5]
    assert starts(index.search("üç gemi", 2)) == [0, 5]

    catalog = Catalog(tmp_path / "out")
    catalog.correct(catalog.shots(1)[1], "tr", "Van kedisi Pamuk.")
    assert starts(index.search("pamuk", 10)) == [2, 0, 5]


def test_search_catches_up_with_corrections_and_new_videos(catalog, add):
    assert starts(catalog.search("kedi")) == [2]
    for word in ("Köpek", "Tilki", "Kurt"):
        catalog.correct(catalog.shots(1)[1], "tr", f"{word} uyuyor.")
        assert (starts(catalog.search(word)), catalog.search("kedi")) == ([2], [])
    add("b.mp4", SHOTS)
    assert [hit.name for hit in catalog.search("gemi")] == ["a", "b"]


def test_the_command_prints_the_file_the_times_and_the_caption(catalog, cli, tmp_path):
    path = tmp_path / "a.mp4"
    result = cli("search", catalog.folder, "üç", "gemi", "--top", 1)
    assert result.stdout == f"{path}\t5.000\t9.000\tİzmir'de üç gemi.\n"
    hit = json.loads(cli("search", catalog.folder, "cats", "--json").stdout)
    assert hit.pop("score") > 0
    assert hit == {"id": "a", "path": str(path), **SHOTS[1].to_dict()}
