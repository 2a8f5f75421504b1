"""Trains in child processes that are signalled at chosen points, and compares finished runs."""

import gc
import json
import multiprocessing
import os
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from tqdm import tqdm

import msvdtr_tf
from msvdtr_tf.training.checkpoints import CheckpointManager
from msvdtr_tf.training.state import TrainingState
from tests.tiny_runs import TRANSFORMER

# 6 steps an epoch under cross-entropy, the last with one clip; then 3 steps an epoch.
TWO_STAGES = {
    **TRANSFORMER,
    "training.batch_size": 14,
    "training.stop_on": "cider",
    "training.min_steps": 0,
    "self_critical.epochs": 2,
    "self_critical.clips": 15,
    "self_critical.learning_rate": 0.01,
}
PATIENCE = 600  # seconds; only a hang takes so long


def assert_same_training(run, other):
    last, expected = (np.load(max(each.checkpoints.iterdir())) for each in (run, other))
    for name in set(expected) - {"state"}:
        np.testing.assert_array_equal(last[name], expected[name])
    for record, other_record in zip(run.read_history(), other.read_history(), strict=True):
        assert {**record, "tokens_per_second": 0} == {**other_record, "tokens_per_second": 0}


def assert_same_weights(model, other):
    for weight, expected in zip(model.get_weights(), other.get_weights(), strict=True):
        np.testing.assert_array_equal(weight, expected)


def _in_child(function, *arguments):
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which a killed child leaks
    function(*arguments)


def run_children(*calls):
    """Run each `(function, *arguments)` in a process of its own, and return their exit codes."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["msvdtr_tf.training.fit"])  # TensorFlow is imported once
    children = [context.Process(target=_in_child, args=call) for call in calls]
    for child in children:
        child.start()
    try:
        for child in children:
            child.join(PATIENCE)
        return [child.exitcode for child in children]
    finally:
        for child in children:
            child.kill()


def signal_after_step(number, step):
    end_step = TrainingState.end_step

    def end_step_and_signal(state, *arguments):
        end_step(state, *arguments)
        if state.step == step:
            os.kill(os.getpid(), number)

    TrainingState.end_step = end_step_and_signal


def die_inside_checkpoint(step):
    savez = np.savez

    def write_half_and_die(path, *arrays, state):
        savez(path, *arrays, state=state)
        if json.loads(state)["step"] == step:
            os.truncate(path, path.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    np.savez = write_half_and_die


def die_before_checkpoint(step):
    """The epoch's best model and history are on disk by then."""
    save = CheckpointManager.save_checkpoint

    def die_or_save(manager, state):
        if state.step == step:
            os.kill(os.getpid(), signal.SIGKILL)
        save(manager, state)

    CheckpointManager.save_checkpoint = die_or_save


@contextmanager
def quick_tracing():
    """Optimising the graphs of a tiny run takes far longer than running them."""
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


@quick_tracing()
def fit_two_stages(corpus, out, **settings):
    data, features = corpus
    settings = {**TWO_STAGES, **settings}
    return msvdtr_tf.fit(
        "caption", data, features=features, settings=settings, out=out, resume=True
    )


def fit_until_killed(corpus, out, settings, trap, *arguments):
    trap(*arguments)
    fit_two_stages(corpus, out, **settings)


def work(folder, ports, index, corpus, attempts, signalled, leave_together):
    """Be one worker, with `folder` as its only disk. Report how each of its fits ends."""
    cluster = {"worker": [f"127.0.0.1:{port}" for port in ports]}
    task = {"type": "worker", "index": index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
    os.environ.update(no_grpc_proxy="127.0.0.1")
    os.chdir(folder)
    if signalled:
        signal_after_step(*signalled)
    for settings in attempts:
        try:
            weights = fit_two_stages(corpus, "run", **settings).model.get_weights()
            ending = [weight.tolist() for weight in weights]
        except (msvdtr_tf.UserError, KeyboardInterrupt) as error:
            ending = repr(error)
        with Path(f"{folder}.jsonl").open("a") as report:
            print(json.dumps(ending), file=report)
    if leave_together:  # or one could exit before its last message has left
        leave_together.wait(PATIENCE)
