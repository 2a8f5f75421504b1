"""`caption --ray local` on a chosen number of one-core workers."""

import json
import os
import time

from msvdtr_tf import Captioner
from msvdtr_tf.archive.job import CaptionJob
from msvdtr_tf.archive.workers import Cluster

from ..worker import Watch, Work


class Workers:
    """The time until the first `untimed` files are done is left out, since workers load then."""

    def __init__(self, folder: str, videos: list[str], workers: int, untimed: int) -> None:
        os.environ["RAY_OVERRIDE_RESOURCES"] = json.dumps({"CPU": workers})
        self._job, self._untimed = CaptionJob(videos, None, False, None, None), untimed
        self._captioner = Captioner()

    def run(self, watch: Watch) -> Work:
        start, times = time.perf_counter(), []
        for result in self._job.run(self._captioner, None, Cluster("local", Captioner)):
            if result.error:
                raise RuntimeError(f"{result.path}: {result.error}")
            times.append(time.perf_counter())
        timed = times[-1] - times[self._untimed - 1]
        watch.paused_seconds += time.perf_counter() - start - timed
        return Work(len(times) - self._untimed)
