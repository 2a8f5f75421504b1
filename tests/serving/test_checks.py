import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from msvdtr_tf.serving.checks import find_obstacles


def obstacles_of(function, folder):
    inner = tf.function(function, autograph=False)  # nested, as a model's ops are
    serve = tf.function(lambda x: inner(x), input_signature=[tf.TensorSpec([2])], autograph=False)
    tf.saved_model.save(tf.Module(), str(folder), serve)
    return find_obstacles(folder)


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: tf.py_function(abs, [x], tf.float32), "EagerPyFunc, which calls Python"),
        (lambda x: tf.numpy_function(abs, [x], tf.float32), "PyFunc, which calls Python"),
        (tf.function(lambda x: x + 1, jit_compile=True, autograph=False), "needs XLA"),
        (lambda x: tf.io.read_file("/data/words.txt"), "the absolute path /data/words.txt"),
    ],
)
def test_an_obstacle_is_named(function, named, tmp_path):
    (found,) = obstacles_of(function, tmp_path)
    assert named in found


def test_a_word_that_looks_like_a_path_is_none(tmp_path):
    assert obstacles_of(lambda x: tf.gather(["/usr/bin", "a"], tf.argmax(x)), tmp_path) == []


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("_MklLayerNorm", "exists only with oneDNN"),
        ("XlaCallModule", "needs XLA"),
        ("CudnnRNNV3", "needs a GPU"),
        ("IO>DecodeVideo", "the stock server is not known to link"),
    ],
)
def test_an_op_that_the_server_lacks_is_named(op, cause, tmp_path):
    saved = SavedModel()
    saved.meta_graphs.add().graph_def.library.function.add().node_def.add(op=op)
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    assert find_obstacles(tmp_path) == [f"the op {op}, which {cause}"]
