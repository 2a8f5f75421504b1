"""Whether a run that does not say uses XLA. A fixed table, so that runs are repeatable."""

import tensorflow as tf

# Where XLA was measured to be no faster; the figures and the method are in docs/performance.md.
SLOWER_WITH_XLA: dict[str, set[str]] = {
    "CPU": {
        "lstm-captioner",
        "s2vt",
        "transformer-captioner",
        "transformer",
        "gated-transformer",
        "cgru",
        "attentive-cgru",
        "initialized-cgru",
    }
}


def uses_xla_by_default(architecture: str) -> bool:
    device = "GPU" if tf.config.list_logical_devices("GPU") else "CPU"
    return architecture not in SLOWER_WITH_XLA.get(device, ())
