"""A queue that joins the inputs of concurrent requests into batches for one model thread."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

Input = TypeVar("Input")
Output = TypeVar("Output")


@dataclass(eq=False)
class _Job:
    work: Callable[[list[Any]], Sequence[Any]]
    size: int
    item: Any
    result: asyncio.Future[Any]


class Batcher:
    """Runs one batch at a time, made of whatever arrived while the last one ran.

    Args:
        on_batch: Called with the size of each batch.
    """

    def __init__(self, on_batch: Callable[[int], None] = lambda size: None) -> None:
        self._on_batch = on_batch
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="model")
        self._waiting: list[_Job] = []
        self._worker: asyncio.Task[None] | None = None

    async def map(
        self,
        work: Callable[[list[Input]], Sequence[Output]],
        items: Sequence[Input],
        size: int,
        step: int | None = None,
    ) -> AsyncIterator[list[Output]]:
        """Yield the outputs for `items` in order, a step at a time.

        Only one step's inputs are queued at a time, so a long request takes turns with others.

        Args:
            work: Gives one output for each input. Calls with an equal `work` share batches.
            items: The inputs.
            size: The most inputs that `work` takes at once.
            step: The inputs in a step, if that is to be fewer than `size`.
        """
        loop, step = asyncio.get_running_loop(), min(step or size, size)
        for start in range(0, len(items), step):
            jobs = [_Job(work, size, x, loop.create_future()) for x in items[start : start + step]]
            self._waiting += jobs
            if self._worker is None or self._worker.done():
                self._worker = loop.create_task(self._work_off_queue())
            try:
                outputs = await asyncio.gather(*(job.result for job in jobs))
            finally:
                for job in jobs:
                    job.result.cancel()  # after a failure, nobody waits for the others
            yield outputs

    async def _work_off_queue(self) -> None:
        while waiting := [job for job in self._waiting if not job.result.done()]:
            batch = [job for job in waiting if job.work == waiting[0].work][: waiting[0].size]
            self._waiting = [job for job in waiting if job not in batch]
            self._on_batch(len(batch))
            await self._run(batch)
        self._waiting = []

    async def _run(self, batch: list[_Job]) -> None:
        work, items = batch[0].work, [job.item for job in batch]
        try:
            outputs = await asyncio.wrap_future(self._thread.submit(work, items))
            answered = list(zip(batch, outputs, strict=True))
        except Exception as error:
            for job in batch:
                if job.result.done():
                    continue
                if len(batch) == 1:
                    job.result.set_exception(error)
                else:  # alone, so that an input which breaks the model fails only its own request
                    await self._run([job])
            return
        for job, output in answered:
            if not job.result.done():
                job.result.set_result(output)
