import runpy
from pathlib import Path

import av
import numpy as np
import pytest

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.corpus.sample import SIZE, write_video
from msvdtr_tf.video import sample_frames

CLIENT = Path(__file__).parents[2] / "examples/serving_client.py"


def assert_same_frames(path):
    taken = runpy.run_path(CLIENT)["take_frames"](path, 30, 32)
    np.testing.assert_array_equal(taken, sample_frames(Clip("clip", path), 30, 32))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.avi"])
def test_the_client_takes_the_frames_that_training_takes(name, tmp_path):
    with av.open(str(tmp_path / name), "w") as container:
        reordered = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
        stream = container.add_stream("libx264", 10, reordered, width=48, height=32)
        for shade in range(0, 250, 6):
            pixels = np.full((32, 48, 3), shade, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    assert_same_frames(tmp_path / name)


def test_the_client_takes_the_frames_that_the_check_takes(tmp_path):
    write_video(
        path := tmp_path / "clip.mp4",
        [np.full((SIZE, SIZE, 3), 9 * n, np.uint8) for n in range(20)],
    )
    taken = runpy.run_path(CLIENT)["take_frames"](path, 3, 32, middles=True)
    assert [round(picture.mean() / 9) for picture in taken] == [3, 10, 16]


@pytest.mark.slow
def test_it_does_so_for_real_clips(real_data):
    paths = sorted((real_data / "msvd/original_clips").iterdir())
    assert paths
    for path in paths:
        assert_same_frames(path)
