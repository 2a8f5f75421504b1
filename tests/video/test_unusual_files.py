"""HDR, interlaced and oddly tagged video, animated WebP, cut JPEG and long MPEG-TS files."""

import av
import numpy as np
import pytest
from PIL import Image

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.video import sample_frames
from msvdtr_tf.video.media import Media
from msvdtr_tf.video.shots import cut_into_shots, time_span
from tests.video.test_sampling import BLUE, RED, evenly, flat, numbered, numbers

HLG, PQ = 18, 16


def write_planes(path, planes, **tags):
    """Write three lossless frames of one colour, from its three coded 8-bit values."""
    pixels = np.broadcast_to(np.rint(planes).astype(np.uint8)[:, None, None], (3, 32, 32)).copy()
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"qp": "0"}, width=32, height=32)
        stream.pix_fmt = "yuv444p"
        for name, value in {"color_range": 1, **tags}.items():
            setattr(stream.codec_context, name, value)
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="yuv444p")))
        container.mux(stream.encode())
    return Clip("clip", path)


def write_hdr(path, nits, transfer):
    """Code light in BT.709's primaries as a camera would, by ITU-R BT.2087 and BT.2100."""
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    light, weights = np.dot(to_bt2020, nits), [0.2627, 0.6780, 0.0593]
    if transfer == PQ:
        power = (light / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = light / 1000 * (light @ weights / 1000) ** (-1 / 6)
        bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    luma = signal @ weights
    blue, red = (signal[2] - luma) / 1.8814, (signal[0] - luma) / 1.4746
    planes = [16 + 219 * luma, 128 + 224 * blue, 128 + 224 * red]
    return write_planes(path, planes, colorspace=9, color_primaries=9, color_trc=transfer)


def colour_of(clip):
    return sample_frames(clip, 1, 16)[0, 8, 8].astype(int)


@pytest.mark.parametrize("transfer", [HLG, PQ])
@pytest.mark.parametrize("colour", [(200, 40, 40), (60, 140, 220), (90, 90, 90), (255, 255, 255)])
def test_hdr_is_close_to_its_sdr_twin(tmp_path, transfer, colour):
    clip = write_hdr(tmp_path / "hdr.mp4", 203 * (np.array(colour) / 255) ** 2.4, transfer)
    np.testing.assert_allclose(colour_of(clip), colour, atol=8)


def test_a_highlight_keeps_its_hue(tmp_path):
    clip = write_hdr(tmp_path / "hdr.mp4", 2000 * (np.array([255, 150, 90]) / 255) ** 2.4, PQ)
    np.testing.assert_allclose(colour_of(clip), (255, 150, 90), atol=8)


@pytest.mark.parametrize(("colour_range", "black", "levels"), [(1, 16, 219), (2, 0, 255)])
def test_ycgco_gives_its_true_colours(tmp_path, colour_range, black, levels):
    red, green, blue = np.array([200, 90, 30]) / 255 * levels
    planes = [green / 2 + (red + blue) / 4, green / 2 - (red + blue) / 4, (red - blue) / 2]
    coded = np.add(planes, [black, 128, 128])
    clip = write_planes(tmp_path / "a.mp4", coded, colorspace=8, color_range=colour_range)
    np.testing.assert_allclose(colour_of(clip), (200, 90, 30), atol=3)
    assert len(cut_into_shots(clip)) == 1


@pytest.mark.parametrize("matrix", [10, 12, 13])
def test_a_rare_matrix_is_read_as_its_closest_relative(tmp_path, matrix):
    clip = write_planes(tmp_path / "a.mp4", [126, 128, 128], colorspace=matrix)
    np.testing.assert_allclose(colour_of(clip), (128, 128, 128), atol=2)


def test_a_matrix_without_a_relative_is_refused_by_name(tmp_path):
    with pytest.raises(UserError, match="coded as ICtCp"):
        colour_of(write_planes(tmp_path / "a.mp4", [126, 128, 128], colorspace=14))


def test_an_interlaced_frame_equals_the_same_picture_unflagged(encode):
    picture = flat(0, 96, 96)
    picture[::2], picture[:, :32] = 200, RED
    flagged = encode("i.mp4", [picture] * 2, options={"qp": "1", "x264-params": "tff=1"})
    plain = encode("p.mp4", [picture] * 2, options={"qp": "1"})
    with av.open(str(flagged)) as container:
        assert next(container.decode(video=0)).interlaced_frame
    found, expected = (sample_frames(Clip("clip", path), 1, 16) for path in (flagged, plain))
    np.testing.assert_allclose(found, expected, atol=4)


def test_an_animated_webp_is_a_video(tmp_path):
    path, (red, blue) = tmp_path / "a.webp", (Image.fromarray(flat(c)) for c in (RED, BLUE))
    red.save(path, save_all=True, append_images=[blue], duration=[1000, 3000], lossless=True)
    frames = sample_frames(Clip("clip", path), 8, 8)
    assert frames[:, 4, 4].tolist() == [list(RED)] * 2 + [list(BLUE)] * 6
    assert tuple(colour_of(Clip("clip", path, 0.2, 0.8))) == RED
    assert time_span(path) == (0, 4)
    with pytest.raises(UserError, match="48 x 32 is over the limit"):
        sample_frames(Clip("clip", path), 8, 8, max_pixels=1000)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match="animated WebP image is damaged"):
        sample_frames(Clip("clip", path), 8, 8)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("missing", [1, 2, 20])
def test_a_jpeg_without_its_last_bytes_is_read_with_a_warning(
    tmp_path, caplog, progressive, missing
):
    path, noise = tmp_path / "a.jpg", np.random.default_rng(0).integers(0, 256, (128, 128, 3))
    Image.fromarray(noise.astype(np.uint8)).save(path, progressive=progressive)
    whole = sample_frames(Clip("photo", path), 1, 16).astype(int)
    assert not caplog.text
    path.write_bytes(path.read_bytes()[:-missing])
    assert np.abs(sample_frames(Clip("photo", path), 1, 16) - whole).mean() < 1
    assert "a.jpg is truncated" in caplog.text


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_late_window_of_mpeg_ts_costs_no_more_than_an_early_one(encode, monkeypatch, codec):
    options = {"g": "25", "sc_threshold": "1000000000" if codec == "mpeg2video" else "0"}
    path = encode("long.ts", numbered(250) * 4, codec, options=options)
    decode, packets = Media._decode_packet, []
    monkeypatch.setattr(Media, "_decode_packet", lambda *a: packets.append(1) or decode(*a))
    for start in 11, 53, 96:
        packets.clear()
        assert numbers(path, 5, start, start + 2) == evenly(10 * start % 250, 20, 5)
        assert len(packets) < 150


def test_too_many_frames_are_refused(encode):
    with pytest.raises(UserError, match="`frames` must be from 1 to 1,024"):
        numbers(encode("clip.mp4", numbered(2)), 10**9)
