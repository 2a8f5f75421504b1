"""Caption a video, or translate a sentence about it, with a model served by TensorFlow Serving.

    python examples/serving_client.py clip.mp4 --url http://localhost:8501/v1/models/caption-1

The model must be exported --with-backbone. This needs av, numpy and Pillow, but no TensorFlow.
"""

import argparse
import base64
import io
import json
import sys
import urllib.error
import urllib.request
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation
from PIL import Image

# The scaling that training used, so that the model sees the very same pixels.
SCALING = (
    Interpolation.BILINEAR
    | Interpolation.ACCURATE_RND
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.BITEXACT
)


def take_frames(video: Path, count: int, size: int, middles: bool = False) -> list[np.ndarray]:
    """Return the frames on screen at equal steps in time, upright and resized to a square."""
    spans: list[tuple[int, int]] = []
    with av.open(video) as container:
        for frame in container.decode(video=0):
            pts = frame.pts or 0
            if spans and pts <= spans[-1][0]:  # timestamps are out of order or missing
                pts = sum(spans[-1])
            spans.append((pts, frame.duration or 1))
    start, length = spans[0][0], sum(spans[-1]) - spans[0][0]
    if middles or count == 1:
        shares = [Fraction(2 * part + 1, 2 * count) for part in range(count)]
    else:
        shares = [Fraction(step, count - 1) for step in range(count)]
    chosen = [sum(pts <= start + share * length for pts, _ in spans) - 1 for share in shares]
    pictures = {}
    with av.open(video) as container:
        for number, frame in enumerate(container.decode(video=0)):
            if number in chosen:
                square = frame.reformat(size, size, "rgb24", interpolation=SCALING)
                pictures[number] = np.rot90(square.to_ndarray(), round(frame.rotation / 90))
    return [pictures[number] for number in chosen]


def as_png(picture: np.ndarray) -> dict[str, str]:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG")
    return {"b64": base64.b64encode(file.getvalue()).decode()}


def make_request(
    video: Path, count: int, size: int, source: str | None = None, middles: bool = False
) -> dict[str, Any]:
    pictures = take_frames(video, count, size, middles)
    inputs: dict[str, Any] = {"frames": [[as_png(picture) for picture in pictures]]}
    if source is not None:
        inputs["source"] = [source]
    return {"signature_name": "frames", "inputs": inputs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("--url", help="the model's address; without it, the request is printed")
    parser.add_argument("--source", help="the sentence, for a multimodal translator")
    parser.add_argument(
        "--frames", type=int, default=8, help="the frame count that `export` printed (default: 8)"
    )
    parser.add_argument(
        "--size", type=int, default=224, help="the frame size that `export` printed (default: 224)"
    )
    parser.add_argument(
        "--middles", action="store_true", help="take frames from the middles of equal parts"
    )
    options = parser.parse_args()
    try:
        request = make_request(
            options.video, options.frames, options.size, options.source, options.middles
        )
    except (av.FFmpegError, IndexError) as error:
        sys.exit(f"Cannot read a video from {options.video}: {error}")
    if options.url is None:
        print(json.dumps(request))
        return
    body, headers = json.dumps(request).encode(), {"Content-Type": "application/json"}
    call = urllib.request.Request(f"{options.url}:predict", body, headers)
    try:
        with urllib.request.urlopen(call, timeout=120) as response:
            print(json.load(response)["outputs"]["text"][0])
    except urllib.error.HTTPError as error:
        sys.exit(f"The server refused the request: {error.read().decode()}")
    except OSError as error:
        sys.exit(f"Cannot reach {options.url}: {error}")


if __name__ == "__main__":
    main()
