"""The pictures of the report's attention maps are the frames that the model read."""

import base64
import io
import json

import av
import numpy as np
import pytest
from PIL import Image

from msvdtr_tf.experiments import report
from msvdtr_tf.storage.features import open_features
from msvdtr_tf.video import feature_origin, load_backbone
from tests.untrained_runs import make_run

FRAMES = 90  # too many for a column each


def write_sunrise(path):
    """Write a clip whose upper half is brighter in each frame than in the one before."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 10, width=48, height=48, pix_fmt="bgr0")
        for grey in range(50, 250):
            pixels = np.zeros((48, 48, 3), np.uint8)
            pixels[:24] = grey
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())


@pytest.mark.slow
def test_each_column_has_the_picture_of_its_first_frame(cli, tmp_path):
    data, videos, store, run = (tmp_path / name for name in ("tr.tsv", "clips", "store", "run"))
    data.write_text("id\ttr\tsplit\nsunrise\tgüneş doğuyor\ttest\n", "utf-8")
    videos.mkdir()
    write_sunrise(videos / "sunrise.mkv")
    extracted = cli("extract", videos, "--backbone", "pixels", "--frames", FRAMES, "--out", store)
    assert extracted.exit_code == 0, extracted.stderr
    origin, width = feature_origin("pixels", FRAMES), load_backbone("pixels").width
    make_run(run, "transformer-captioner", origin=origin, width=width)

    page = report([run], tmp_path / "page.html", data=data, videos=videos, features=store)
    script = page.read_text("utf-8").split('type="application/json">')[1]
    content = json.loads(script.split("</script>")[0])
    (attention,) = content["systems"][0]["outputs"][0]["maps"]
    assert attention["columns"] == [f"{first}-{first + 1}" for first in range(1, FRAMES, 2)]
    jpeg = base64.b64decode(content["films"][attention["film"]].split(",")[1])
    shown = np.asarray(Image.open(io.BytesIO(jpeg)))[8, 8::64, 0]
    read = 255 * open_features(store)["sunrise"][:, 0]  # the red of each frame's top left corner
    assert shown == pytest.approx(read[::2], abs=1.1)
