"""catalog-1/ is an output folder of `caption` with a catalog of format 1, and one correction.

Every later release must open it whole. Never make these files anew.
"""

import shutil
from pathlib import Path

import pytest

from msvdtr_tf import Catalog
from msvdtr_tf.inference.segments import Segment


@pytest.fixture
def catalog(tmp_path):
    return Catalog(shutil.copytree(Path(__file__).with_name("catalog-1"), tmp_path / "moved"))


def test_its_shots_and_its_correction_are_read(catalog):
    (video,) = catalog.videos()
    assert (video.name, video.path, video.doubtful) == ("talk", catalog.folder / "talk.mp4", 1)
    shots = catalog.shots(video.id)
    assert [shot.segment for shot in shots] == [
        Segment(0, 0.5, {"tr": "", "en": ""}, "blank"),
        Segment(0.5, 1, {"tr": "Bir köpek koşuyor.", "en": "A dog is running."}, confidence=0.9),
        Segment(1, 1.5, {"tr": "Gri bir eşek.", "en": "A horse."}),
        Segment(1.5, 2, {"tr": "Bir at.", "en": "A horse."}, confidence=0.4, doubtful=True),
    ]
    assert shots[1].segment.embedding.tolist() == [1, 0, 0, 0]
    assert shots[3].suggestions == {"tr": "Gri bir eşek."}


def test_it_is_searched_and_its_subtitles_are_still_its_own(catalog):
    (hit,) = catalog.search("köpek")
    assert catalog.correct(hit.shot, "tr", "Bir kurt koşuyor.") == []
    subtitles = (catalog.folder / "talk.tr.srt").read_text("utf-8")
    assert "Bir kurt koşuyor." in subtitles
    assert "Gri bir eşek." in subtitles
