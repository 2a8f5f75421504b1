"""What `caption`, `decode` and `extract` make of a video that is partly missing."""

import json
from itertools import pairwise

import av
import numpy as np
import pytest

from msvdtr_tf.config import VideoSettings
from msvdtr_tf.corpus import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.captioner import Captioner
from msvdtr_tf.inference.decode import decode_inputs
from msvdtr_tf.storage.features import open_features
from msvdtr_tf.video.extraction import extract
from tests.untrained_runs import make_captioner
from tests.video.test_damage import grainy, overwrite


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_captioner(tmp_path_factory.mktemp("model"), "tr")


@pytest.fixture
def whole(tmp_path):
    path = tmp_path / "talk.mkv"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"g": "10", "bf": "0"}, width=64, height=32)
        for pixels in grainy(100):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    return path


@pytest.fixture
def cut(whole):
    path = whole.with_name("cut.mkv")
    path.write_bytes(whole.read_bytes()[: whole.stat().st_size * 6 // 10])
    return path


@pytest.mark.parametrize("division", [{}, {"shots": True}, {"window": 2}])
def test_caption_covers_what_is_there_and_reports_the_rest(model, cut, division):
    (result,) = Captioner(model).caption([cut], **division)
    *there, missing = result.segments
    assert all(segment.captions["tr"] and not segment.error for segment in there)
    assert (there[0].start, there[-1].end, missing.end) == (0, missing.start, 10)
    assert 5 < missing.start < 7
    assert (missing.captions, missing.to_dict()["error"]) == ({"tr": ""}, missing.error)
    assert result.error == f"from {missing.start:g} s to 10 s, {missing.error}"
    assert result.cues()[-1].end == missing.start


@pytest.mark.parametrize("division", [{"shots": True}, {"window": 1}])
def test_a_hole_is_one_segment_between_the_captions(model, whole, division):
    overwrite(whole, 0.35, 0.7)
    (result,) = Captioner(model).caption([whole], **division)
    (hole,) = [segment for segment in result.segments if segment.error]
    assert (hole.start, hole.end) == pytest.approx((3.5, 7), abs=1.1)
    assert all(one.end == other.start for one, other in pairwise(result.segments))
    assert (result.segments[0].start, result.segments[-1].end) == (0, 10)


def test_decode_writes_a_sentence_and_names_the_damage_each_time(model, whole, cut):
    for _ in range(2):  # the second time, the cache has the features
        decoded = decode_inputs(model, [whole, cut])
        records = {record["id"]: record for record in map(json.loads, decoded.json_lines())}
        assert records["cut"]["text"]
        assert "error" not in records["talk"]
        with pytest.raises(UserError, match=r"cut\.mkv: from .* s to 10 s, .*cut short"):
            decoded.raise_problems()


def test_extract_keeps_what_decodes_and_fails_until_the_file_is_whole(whole, cut, tmp_path):
    clips, settings = [Clip("talk", whole), Clip("cut", cut)], VideoSettings(backbone="pixels")
    for _ in range(2):
        with pytest.raises(UserError, match=r"cut\.mkv: from .* s to 10 s, .*cut short"):
            extract(clips, tmp_path / "store", settings)
        assert open_features(tmp_path / "store").ids == ["cut", "talk"]
    cut.write_bytes(whole.read_bytes())
    features = extract(clips, tmp_path / "store", settings)
    np.testing.assert_array_equal(features["cut"], features["talk"])
