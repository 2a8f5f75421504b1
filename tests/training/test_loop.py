import signal

import pytest

from msvdtr_tf.training.loop import deferred_interruption


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_the_first_signal_asks_to_stop_and_the_second_acts_at_once(number):
    heard = []
    before = signal.signal(number, lambda *_: heard.append(number))
    try:
        with deferred_interruption() as interrupted:
            assert not interrupted.is_set()
            signal.raise_signal(number)
            assert (interrupted.is_set(), heard) == (True, [])
            signal.raise_signal(number)
            assert heard == [number]
    finally:
        signal.signal(number, before)
