import asyncio

from msvdtr_tf.serving.batching import Batcher


def run_together(*requests, size):
    """Return each request's outputs, or its exception."""

    async def run():
        async def collect(work, items):
            return [each async for batch in batcher.map(work, items, size) for each in batch]

        batcher = Batcher()
        return await asyncio.gather(*(collect(*each) for each in requests), return_exceptions=True)

    return asyncio.run(run())


def recording(function, batches):
    def work(items):
        batches.append("".join(map(str, items)))
        return [function(item) for item in items]

    return work


def test_requests_share_a_batch_only_if_their_work_is_the_same():
    batches = []
    upper, double = recording(str.upper, batches), recording(lambda text: text * 2, batches)
    outputs = run_together((upper, "a"), (double, "b"), (upper, "cd"), (upper, "e"), size=3)
    assert outputs == [["A"], ["bb"], ["C", "D"], ["E"]]
    assert batches == ["acd", "b", "e"]


def test_a_long_request_takes_turns_with_a_short_one():
    batches = []
    upper = recording(str.upper, batches)
    assert run_together((upper, "abcdef"), (upper, "x"), size=2) == [list("ABCDEF"), ["X"]]
    assert "x" in batches[1]


def test_an_input_that_breaks_its_batch_fails_only_its_own_request():
    invert = recording(lambda number: 1 / number, [])
    first, broken, last = run_together((invert, [2]), (invert, [0, 0]), (invert, [4]), size=4)
    assert (first, type(broken), last) == ([0.5], ZeroDivisionError, [0.25])
