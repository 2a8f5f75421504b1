"""Two workers on loopback, each with a folder of its own in place of a shared file system."""

import json
import multiprocessing
import signal
import socket

import pytest

import msvdtr_tf
from msvdtr_tf.storage.run import RunFolder
from tests.tiny_runs import write_corpus
from tests.training.whole_runs import fit_two_stages, run_children, work

pytestmark = pytest.mark.slow

NO_DROPOUT = {"model.dropout": 0.0, "model.feature_dropout": 0.0, "training.epochs": 2}
SHARED = {**NO_DROPOUT, "training.accumulation": 2, "self_critical.epochs": 1}


def run_pair(root, corpus, chief_attempts, other_attempts, signalled, leave_together=None):
    """Only the second worker gets the signal. Return the exit codes and each worker's endings."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = [a.getsockname()[1], b.getsockname()[1]]
    codes = run_children(
        (work, root / "chief", ports, 0, corpus, chief_attempts, None, leave_together),
        (work, root / "other", ports, 1, corpus, other_attempts, signalled, leave_together),
    )
    endings = []
    for report in (root / "chief.jsonl", root / "other.jsonl"):
        endings.append([json.loads(line) for line in report.read_text().splitlines()])
        report.unlink()
    return codes, *endings


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("workers")
    for name in ("chief", "other"):
        (root / name).mkdir()
    return root


@pytest.fixture(scope="module")
def corpus(root):
    return write_corpus(root / "data")


@pytest.fixture(scope="module")
def killed(root, corpus):
    mistakes = [{**SHARED, "training.seed": 2}, {**SHARED, "training.sed": 1}]
    return run_pair(root, corpus, [SHARED] * 3, [*mistakes, SHARED], (signal.SIGKILL, 8))


@pytest.fixture(scope="module")
def resumed(root, corpus, killed):
    barrier = multiprocessing.get_context("forkserver").Barrier(2)
    return run_pair(root, corpus, [SHARED] * 2, [SHARED] * 2, (signal.SIGTERM, 15), barrier)


def test_workers_that_differ_all_say_so(killed):
    _, chief, other = killed
    assert "training.seed is 1 on worker 0 and 2 on worker 1" in chief[0]
    assert other[0] == chief[0]


def test_one_workers_mistake_stops_the_other(killed):
    _, chief, other = killed
    assert "Did you mean training.seed" in other[1]
    assert "Worker 1 stopped: There is no setting called training.sed" in chief[1]


def test_a_worker_does_not_wait_for_a_dead_one(killed):
    codes, chief, _ = killed
    assert codes == [0, -signal.SIGKILL]
    assert "Lost contact with another worker" in chief[2]


def test_a_signal_to_one_worker_stops_both_and_both_end_with_the_best_model(root, resumed):
    codes, chief, other = resumed
    best = msvdtr_tf.load(root / "chief/run").model.get_weights()
    assert codes == [0, 0]
    assert chief == other == ["KeyboardInterrupt()", [weight.tolist() for weight in best]]


def test_only_the_chief_writes(root, resumed):
    assert not any((root / "other").iterdir())
    stages = [line["stage"] for line in RunFolder(root / "chief/run").read_history()]
    assert stages == ["cross-entropy"] * 2 + ["self-critical"]


def test_the_losses_are_those_of_one_process_with_whole_batches(root, corpus, resumed):
    alone = fit_two_stages(corpus, root / "alone", **NO_DROPOUT, **{"self_critical.epochs": 0})
    together = RunFolder(root / "chief/run").read_history()[:2]
    for line, expected in zip(together, alone.run.read_history(), strict=True):
        for name in ("step", "loss", "val_loss"):
            assert line[name] == pytest.approx(expected[name], rel=1e-3)
