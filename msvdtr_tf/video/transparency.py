"""Puts a transparent picture on a plain ground against which its content shows."""

import av
import numpy as np
from PIL import Image, ImageFilter

_GROUNDS = (255, 0, 128)  # white, black and grey, in order of preference
_LEAST_CONTRAST = 48  # in levels, from 0 to 255
_MOST_HIDDEN = 0.1  # the share of the outline that may vanish into the ground
_THUMBNAIL = 256  # pixels a side


def opaque_frame(frame: av.VideoFrame) -> av.VideoFrame:
    """Return a frame on its ground. One that has no transparent pixel is returned unchanged."""
    pixels = frame.format
    if not (pixels.has_palette or any(component.is_alpha for component in pixels.components)):
        return frame
    image = Image.fromarray(frame.to_ndarray(format="rgba"))
    return av.VideoFrame.from_image(on_a_ground(image)) if _is_transparent(image) else frame


def on_a_ground(image: Image.Image) -> Image.Image:
    """Return an image as RGB. Its ground is white, unless that would hide its outline."""
    if not image.has_transparency_data or not _is_transparent(image := image.convert("RGBA")):
        return image.convert("RGB")
    ground = Image.new("RGB", image.size, (_choose_ground(image),) * 3)
    ground.paste(image, mask=image)
    return ground


def _is_transparent(image: Image.Image) -> bool:
    """Screen recorders leave an unused alpha channel at zero, which means nothing."""
    alpha = np.asarray(image.getchannel("A"))
    return bool(alpha.min() < 255 and alpha.max() > 0)


def _choose_ground(image: Image.Image) -> int:
    small = image.resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BOX)
    alpha = small.getchannel("A")
    outline = np.asarray(alpha) * (np.asarray(alpha.filter(ImageFilter.MinFilter(3))) < 255)
    brightness = np.asarray(small.convert("L"), int)
    hidden = {
        ground: outline[np.abs(brightness - ground) < _LEAST_CONTRAST].sum() for ground in _GROUNDS
    }
    return min(_GROUNDS, key=lambda ground: max(hidden[ground], _MOST_HIDDEN * outline.sum()))
