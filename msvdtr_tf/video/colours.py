"""Converts interlaced, HDR and unusually tagged frames into ordinary ones."""

from fractions import Fraction

import av
import numpy as np

from msvdtr_tf.video.inputs import UnreadableClip

# Codes from ITU-T H.273, which FFmpeg uses for a frame's matrix, transfer function and primaries.
_BT709, _UNSPECIFIED, _YCGCO, _BT2020, _DISPLAY_P3, _PQ, _HLG = 1, 2, 8, 9, 12, 16, 18
_FULL_RANGE = 2
# FFmpeg's scaler lacks these matrices. Each maps to the closest one that it has.
_CLOSEST_MATRIX = {3: _UNSPECIFIED, 10: _BT2020, 12: _BT709, 13: _BT2020}
_REFUSED_MATRICES = {11: "SMPTE 2085", 14: "ICtCp", 15: "IPT-C2", 16: "YCgCo-Re", 17: "YCgCo-Ro"}

# From linear RGB in the given primaries to linear RGB in those of BT.709.
_TO_BT709 = {
    _BT709: np.eye(3),
    _BT2020: np.array(
        [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
    ),
    _DISPLAY_P3: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]]),
}
_WHITE_NITS = 203  # the brightness of white paper in HDR video (ITU-R BT.2408)
_KNEE = 0.8  # light above this share of white is compressed
_SDR_GAMMA = 2.4


def ordinary_frame(frame: av.VideoFrame, size: int) -> av.VideoFrame:
    """Return a progressive SDR frame that FFmpeg can convert to RGB.

    A frame that already is one is returned unchanged. An HDR frame is also scaled to `size` x
    `size`, since tone-mapping all of its pixels would be slow.

    Raises:
        UnreadableClip: If the frame's colours are coded in a way that is not supported.
    """
    transfer, primaries = frame.color_trc, frame.color_primaries
    if frame.interlaced_frame:
        frame = _as_progressive(frame)
    frame = with_supported_matrix(frame)
    if transfer not in (_PQ, _HLG):
        return frame
    if frame.colorspace == _UNSPECIFIED:
        frame.colorspace = _BT2020
    small = frame.reformat(size, size, "gbrp16le", interpolation="BILINEAR", threads=1)
    signal = small.to_ndarray() / 65535
    nits = _pq_to_nits(signal) if transfer == _PQ else _hlg_to_nits(signal)
    light = nits / _WHITE_NITS @ _TO_BT709.get(primaries, _TO_BT709[_BT2020]).T
    return _rgb_frame(_compress_highlights(light.clip(0)) ** (1 / _SDR_GAMMA))


def with_supported_matrix(frame: av.VideoFrame) -> av.VideoFrame:
    """Return the frame in a form that FFmpeg's scaler accepts, whatever its colour matrix.

    Raises:
        UnreadableClip: If the matrix has no close substitute.
    """
    matrix = frame.colorspace
    if matrix in _REFUSED_MATRICES:
        raise UnreadableClip(
            f"its colours are coded as {_REFUSED_MATRICES[matrix]}, which is not supported; "
            "convert it to BT.709"
        )
    if matrix in _CLOSEST_MATRIX:
        frame.colorspace = _CLOSEST_MATRIX[matrix]
    if matrix != _YCGCO:
        return frame
    frame.colorspace = _UNSPECIFIED  # so that the scaler only enlarges the two colour planes
    planes = frame.reformat(format="yuv444p", threads=1).to_ndarray().astype(np.float32)
    frame.colorspace = _YCGCO
    black, levels = (0, 255) if frame.color_range == _FULL_RANGE else (16, 219)
    luma, green, orange = planes[0] - black, planes[1] - 128, planes[2] - 128
    rgb = [luma - green + orange, luma + green, luma - green - orange]
    return _rgb_frame(np.stack(rgb, axis=-1) / levels)


def _as_progressive(frame: av.VideoFrame) -> av.VideoFrame:
    """Clear the interlaced flag. With it, FFmpeg scales each field apart, which leaves stripes."""
    graph = av.filter.Graph()
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format.name, time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("setfield", "prog"), graph.add("buffersink")).configure()
    graph.push(frame)
    progressive = graph.pull()
    assert isinstance(progressive, av.VideoFrame)
    return progressive


def _pq_to_nits(signal: np.ndarray) -> np.ndarray:
    """Apply the PQ transfer function of ITU-R BT.2100."""
    root = signal ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    return 10_000 * ratio ** (8192 / 1305)


def _hlg_to_nits(signal: np.ndarray) -> np.ndarray:
    """Apply the HLG transfer function of ITU-R BT.2100, for a display of 1,000 nits."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    luminance = scene @ (0.2627, 0.6780, 0.0593)
    return 1000 * scene * luminance[..., None] ** 0.2


def _compress_highlights(light: np.ndarray) -> np.ndarray:
    """Bring light smoothly below 1. A pixel's channels are scaled alike, to keep its hue."""
    peak = np.maximum(light.max(axis=-1, keepdims=True), _KNEE)
    return light / peak * (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE)))


def _rgb_frame(pixels: np.ndarray) -> av.VideoFrame:
    levels = np.rint(255 * pixels.clip(0, 1)).astype(np.uint8, order="C")
    return av.VideoFrame.from_ndarray(levels, format="rgb24")
