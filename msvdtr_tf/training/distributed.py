"""Trains on several devices or machines, and keeps their processes synchronised.

Every tensor of a batch is split along its first axis, so an input stays with its sentences.
"""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
import tensorflow as tf
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError, model_validator

from msvdtr_tf.errors import UserError
from msvdtr_tf.models.encoder_decoder import Tensors

logger = logging.getLogger(__name__)

Role = Literal["chief", "worker"]
Address = Annotated[str, Field(pattern=r"^\S+:[0-9]{1,5}$")]
EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
Result = TypeVar("Result")
_LOST_CONTACT = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)


class _Task(BaseModel, strict=True):
    type: Role
    index: NonNegativeInt


class _Cluster(BaseModel):
    """A checked TF_CONFIG. Given a wrong one, TensorFlow would crash or wait forever."""

    cluster: dict[Role, list[Address]]
    task: _Task

    @property
    def addresses(self) -> list[str]:
        return [address for addresses in self.cluster.values() for address in addresses]

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.task.index >= len(self.cluster.get(self.task.type, ())):
            raise ValueError(f"the cluster has no {self.task.type} with index {self.task.index}")
        if len(self.cluster.get("chief", ())) > 1:
            raise ValueError("there is more than one chief")
        if len(set(self.addresses)) < len(self.addresses):
            raise ValueError("an address is listed twice")
        return self


def count_workers(tf_config: str) -> int:
    """Check the text of TF_CONFIG, and return its number of workers. An empty one means 1."""
    if tf_config.strip() in ("", "{}"):
        return 1
    try:
        return len(_Cluster.model_validate_json(tf_config).addresses)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(str(part) for part in problem["loc"] if part != "[key]")
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "string_pattern_mismatch":
            cause = f"{problem['input']!r} is not host:port"
        raise UserError(
            f"TF_CONFIG is wrong{f' at {place}' * bool(place)}: {cause}. Unset it to train on one "
            f"machine, or write it like this: {EXAMPLE}"
        ) from None


def default_strategy() -> tf.distribute.Strategy:
    """Choose a strategy for the cluster or the local GPUs. Call it before any TensorFlow op."""
    if not tf.distribute.has_strategy():
        if (workers := count_workers(os.environ.get("TF_CONFIG", ""))) > 1:
            return _all_workers(workers)
        if len(tf.config.list_logical_devices("GPU")) > 1:
            return _all_gpus()
    return tf.distribute.get_strategy()


# Each strategy is created once per process, because two would disturb each other's communication.
@cache
def _all_gpus() -> tf.distribute.Strategy:
    return tf.distribute.MirroredStrategy()


@cache
def _all_workers(count: int) -> tf.distribute.Strategy:
    logger.info("Waiting until all %d workers in TF_CONFIG have started.", count)
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise UserError(
            "TF_CONFIG is set, but TensorFlow has run before it could join the other workers. Call "
            "fit first, or make a MultiWorkerMirroredStrategy first and pass it as `strategy`."
        ) from error
    except tf.errors.OpError as error:
        raise UserError(
            f"Cannot join the workers in TF_CONFIG: {error.message.splitlines()[0]}. Check that "
            "this one's port is free and that all of them were started."
        ) from error


class Workers:
    """Communication between the processes of a cluster. Worker 0 is called the chief.

    Every worker must call the same methods in the same order.
    """

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._strategy, self.count, self.number = strategy, 1, 0
        if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
            ids = strategy.experimental_local_results(
                strategy.experimental_distribute_values_from_function(
                    lambda context: context.replica_id_in_sync_group
                )
            )
            self._first_replica = ids[0]
            self.count, self.number = strategy.num_replicas_in_sync // len(ids), ids[0] // len(ids)
            vector = tf.TensorSpec([None], tf.float64)
            self._reduce = tf.function(self._add_up, input_signature=[vector], autograph=False)

    @property
    def is_chief(self) -> bool:
        return self.number == 0

    @contextmanager
    def in_contact(self) -> Iterator[None]:
        """Raise a `UserError` in place of TensorFlow's error if another worker dies."""
        try:
            yield
        except _LOST_CONTACT as error:
            if self.count == 1:
                raise
            raise UserError(
                "Lost contact with another worker. Start all of them again with `resume`, and "
                "they go on from the last checkpoint."
            ) from error

    def any(self, *flags: bool) -> list[bool]:
        """Return, for each flag, whether it is set on any worker."""
        return list(flags) if self.count == 1 else (self._sum(flags) > 0).tolist()

    def each(self, job: Callable[[], Result]) -> Result:
        """Run `job` here. If it raises a `UserError` on any worker, all raise one."""
        try:
            result = job()
        except UserError as error:
            self._gather(str(error))
            raise
        for number, failure in enumerate(self._gather(None)):
            if failure is not None:
                raise UserError(f"Worker {number} stopped: {failure}")
        return result

    def on_chief(self, job: Callable[[], Result]) -> Result:
        """Run `job` on the chief only, and return its result on all. It is sent as JSON."""
        return self._gather(self.each(job if self.is_chief else lambda: None))[0]

    def require_same(self, facts: Mapping[str, Any]) -> None:
        chief, *others = self._gather(facts)
        for number, other in enumerate(others, 1):
            if differences := [
                f"{key} is {chief.get(key)!r} on worker 0 and {other.get(key)!r} on worker {number}"
                for key in {**chief, **other}
                if chief.get(key) != other.get(key)
            ]:
                raise UserError(
                    f"The workers differ: {'; '.join(differences)}. Give them all the same "
                    "command and the same data."
                )

    def copy_from_chief(self, variables: Sequence[tf.Variable]) -> None:
        for variable in variables if self.count > 1 else ():
            own = variable.numpy()
            values = self._sum(own.ravel() if self.is_chief else np.zeros(own.size))
            variable.assign(values.astype(own.dtype).reshape(own.shape))

    def _gather(self, value: Any) -> list[Any]:
        """Return every worker's value. Each writes JSON into its own slice of a summed vector."""
        if self.count == 1:
            return [value]
        text = np.frombuffer(json.dumps(value).encode(), np.uint8)
        ends = np.cumsum(self._sum(np.eye(self.count)[self.number] * len(text)).astype(int))
        row = np.zeros(ends[-1])
        row[ends[self.number] - len(text) : ends[self.number]] = text
        texts = np.split(self._sum(row).astype(np.uint8), ends[:-1])
        return [json.loads(each.tobytes()) for each in texts]

    def _sum(self, values: Sequence[float] | np.ndarray) -> np.ndarray:
        # Every kind of device can add up float64, which holds bytes, seeds and weights exactly.
        return self._reduce(np.asarray(values, np.float64)).numpy()

    def _add_up(self, values: tf.Tensor) -> tf.Tensor:
        shares = self._strategy.experimental_distribute_values_from_function(
            lambda context: values * float(context.replica_id_in_sync_group == self._first_replica)
        )
        return self._strategy.reduce("SUM", self._strategy.run(tf.identity, (shares,)), axis=None)


def sum_over_replicas(
    strategy: tf.distribute.Strategy, job: Callable[[Tensors], tf.Tensor], batch: Tensors
) -> tf.Tensor:
    replicas = strategy.num_replicas_in_sync
    if not tf.distribute.has_strategy():
        return job(batch)
    pieces = {name: tf.split(tensor, replicas) for name, tensor in batch.items()}
    shares = strategy.experimental_distribute_values_from_function(
        lambda context: {name: pieces[name][context.replica_id_in_sync_group] for name in pieces}
    )
    return strategy.reduce("SUM", strategy.run(job, args=(shares,)), axis=None)


def sum_over_parts(job: Callable[[Tensors], Any], share: Tensors, parts: int, shapes: Any) -> Any:
    """Split a batch into parts, run `job` on each in turn, and sum results of these `shapes`."""
    if parts == 1:
        return job(share)
    stacked = {name: tf.stack(tf.split(tensor, parts)) for name, tensor in share.items()}

    def add_part(index: tf.Tensor, totals: Any) -> tuple[tf.Tensor, Any]:
        results = job({name: tensor[index] for name, tensor in stacked.items()})
        sums = tf.nest.map_structure(tf.add, totals, results)
        return index + 1, tf.nest.map_structure(tf.ensure_shape, sums, shapes)

    # A loop in the graph: unrolled parts would run side by side, and save no memory.
    start = (tf.constant(0), tf.nest.map_structure(tf.zeros, shapes))
    return tf.while_loop(lambda index, _: index < parts, add_part, start, parallel_iterations=1)[1]
