"""Starts TensorFlow for the commands that need it."""

import gc
import importlib
import logging
import os
import shutil
import sys

from msvdtr_tf.errors import UserError

logger = logging.getLogger("msvdtr_tf")


def start_job() -> None:
    """Start TensorFlow and name the devices that it found, or the GPU that it failed to load."""
    start_tensorflow()
    import tensorflow as tf

    # Listing physical devices starts none of them, so a worker can still join its cluster.
    names = [
        tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name)
        for gpu in tf.config.list_physical_devices("GPU")
    ]
    logger.info("Devices: %s.", ", ".join([*names, "CPU"]))
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not names and not is_hidden and shutil.which("nvidia-smi"):
        logger.warning(
            "An NVIDIA driver is installed, but TensorFlow could not load a GPU, so this job runs "
            "on the CPU. Install tensorflow[and-cuda], or set TF_CPP_MIN_LOG_LEVEL=0 to see the "
            "cause."
        )


def start_tensorflow() -> None:
    """Import TensorFlow with fast CPU kernels and without its start-up noise."""
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on AMD, and much faster
    os.environ.setdefault("ONEDNN_THREADPOOL_USE_CALLER_THREAD", "true")  # fewer threads to wake
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # Importing and tracing make millions of lasting objects, which the collector would rescan.
    gc.set_threshold(100_000)
    try:
        if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3":
            _import_quietly()
        for library in ("tensorflow", "keras", "tensorflow_text"):
            importlib.import_module(library)
    except Exception as error:  # a dependency of the wrong version can raise anything
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"TensorFlow cannot be imported ({type(error).__name__}: {cause}). Install the tested "
            "versions of its dependencies, in the project's folder: "
            "pip install -c constraints.txt ."
        ) from error
    gc.freeze()


def _import_quietly() -> None:
    # The first lines come from C++ before it reads the log level.
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        import tensorflow as tf

        if "TF_CONFIG" not in os.environ:  # a worker must join the others before it has devices
            tf.config.list_logical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    tf.get_logger().setLevel("ERROR")
