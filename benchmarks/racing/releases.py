"""`caption` with its defaults, through names that every release has, to compare two releases."""

import subprocess
import sys
from itertools import cycle, islice

from msvdtr_cli.startup import start_tensorflow

from .worker import Watch, Work


class Shots:
    """Captions `videos_a_round` files in Turkish. With `shots`, it also finds their shots."""

    def __init__(self, folder: str, videos: list[str], videos_a_round: int, shots: bool) -> None:
        start_tensorflow()
        from msvdtr_tf import Captioner

        self._captioner, self._first, self._videos = Captioner(), videos[0], cycle(videos)
        self._count, self._shots = videos_a_round, shots

    def run(self, watch: Watch) -> Work:
        watch.warm_up(lambda: self._captioner.caption([self._first]))
        videos = list(islice(self._videos, self._count))
        results = self._captioner.caption(videos, shots=self._shots)
        return Work(sum(len(result.segments) for result in results))


class FirstCaption:
    """The whole command for one video, from the start of its process. The models are on disk."""

    def __init__(self, folder: str, video: str) -> None:
        main = "from msvdtr_cli.main import main; main()"
        self._command, self._folder = [sys.executable, "-c", main, "caption", video], folder

    def run(self, watch: Watch) -> Work:
        # In another folder, so that a checkout here cannot stand in for the installed release.
        subprocess.run(self._command, cwd=self._folder, capture_output=True, check=True)
        return Work(1)
