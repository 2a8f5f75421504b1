"""Reads with Pillow the still images that FFmpeg reads wrongly, or not at all."""

import io
import logging
import struct
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin
from PIL.AvifImagePlugin import AvifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.video.inputs import FrameLimit, UnreadableClip, open_file, refuse

logger = logging.getLogger(__name__)

_START_OF_JPEG, _END_OF_JPEG = b"\xff\xd8\xff", b"\xff\xd9"
_MOST_MISSING_ROWS = 0.1  # the share of a truncated JPEG image that may be lost
_TIFF, _BIG_TIFF = (b"II*\0", b"MM\0*"), (b"II+\0", b"MM\0+")
# FFmpeg reads no compression, CCITT, LZW, Deflate and PackBits. It gives black for JPEG.
_FFMPEG_COMPRESSIONS = {1, 2, 3, 4, 5, 8, 32773, 32946}
_PILLOW_ERRORS = (OSError, ValueError, SyntaxError, RuntimeError, Image.DecompressionBombError)
_YCBCR, _LAB = 6, 8  # values of a TIFF's photometric interpretation


def is_tiff(header: bytes) -> bool:
    return header.startswith(_TIFF + _BIG_TIFF)


def read_image(clip: Clip, limit: FrameLimit, with_alpha: bool) -> Image.Image | None:
    """Return a still image upright, or None if it is one for FFmpeg to read.

    The formats' own classes open it, since the pixel limit of `Image.open` can only be changed
    for the whole process.
    """
    try:
        with open_file(clip) as file:
            header = file.read(12)
            file.seek(0)
            if header.startswith(_START_OF_JPEG):
                return _read_jpeg(file, clip, limit)
            if is_tiff(header):
                return _read_tiff(file, header, limit)
            if with_alpha and header.endswith(b"ftypavif"):  # FFmpeg leaves out its alpha channel
                image = AvifImageFile(file)
                return _load(image, limit) if image.has_transparency_data else None
            return None
    except (*_PILLOW_ERRORS, struct.error) as error:
        raise UnreadableClip(f"the image does not decode: {error}") from error


def _load(image: Image.Image, limit: FrameLimit) -> Image.Image:
    refuse(limit.check_size(*image.size))
    image.load()
    return ImageOps.exif_transpose(image)


def _read_jpeg(file: BinaryIO, clip: Clip, limit: FrameLimit) -> Image.Image:
    """Decode with libjpeg, as in the backbones' training. FFmpeg's colours differ noticeably."""
    try:
        return _load(JpegImageFile(file), limit)
    except OSError as error:
        if "image file is truncated" not in str(error):
            raise
    # Given the missing end marker, libjpeg fills the rows that it lacks with mid-grey.
    file.seek(0)
    image = JpegImageFile(io.BytesIO(file.read() + _END_OF_JPEG))
    upright = _load(image, limit)
    top = int(image.height * (1 - _MOST_MISSING_ROWS))
    bottom = np.asarray(image.crop((0, top, image.width, image.height)))
    if bottom.min() >= 127 and bottom.max() <= 128:
        raise UnreadableClip("the JPEG image is truncated, and over a tenth of it is missing")
    logger.warning("%s is truncated: using the part that decodes.", clip.path)
    return upright


def _read_tiff(file: BinaryIO, header: bytes, limit: FrameLimit) -> Image.Image | None:
    tags = TiffImagePlugin.ImageFileDirectory_v2(file.read(16 if header[2] == 43 else 8))
    file.seek(tags.next)
    tags.load(file)
    compression = tags.get(TiffImagePlugin.COMPRESSION, 1)
    if (
        header.startswith(_TIFF)
        and compression in _FFMPEG_COMPRESSIONS
        and tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) not in (_YCBCR, _LAB)
        and max(tags.get(TiffImagePlugin.BITSPERSAMPLE, [1])) <= 16
        and TiffImagePlugin.TILEWIDTH not in tags
    ):
        return None
    file.seek(0)
    try:
        return _to_8_bits(_load(TiffImageFile(file), limit))
    except (*_PILLOW_ERRORS, KeyError) as error:
        name = TiffImagePlugin.COMPRESSION_INFO.get(compression, compression)
        raise UnreadableClip(
            f"the TIFF image, with compression {name}, does not decode; convert it to PNG"
        ) from error


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale a deep grey image, which Pillow would clip. With 32 bits, white is not defined."""
    if image.mode[0] not in "IF":
        return image
    levels = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
    white = 65535 if image.mode.startswith("I;16") else levels.max() or 1
    return Image.fromarray(np.rint(levels / white * 255).astype(np.uint8))
