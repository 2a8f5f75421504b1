import json
import zipfile

import keras
import numpy as np
import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.models import LSTMCaptioner, registry, testing
from msvdtr_tf.models.registry import find_architecture, load_model, register
from msvdtr_tf.presets import resolve_config
from tests.tiny_models import tiny_inputs, tiny_model

CALLS = []


@keras.saving.register_keras_serializable("stranger")
class Bait:
    def __init__(self):
        CALLS.append("built")

    @classmethod
    def from_config(cls, config):
        return cls()

    def get_config(self):
        return {}


BAIT = {"class_name": "Bait", "module": None, "registered_name": "stranger>Bait", "config": {}}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = tiny_model("lstm-captioner"), tmp_path_factory.mktemp("model") / "best.keras"
    model.save(path)
    return model, path


def rewritten(path, copy, change):
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(copy, "w") as archive:
        for name in original.namelist():
            content = original.read(name)
            if name == "config.json":
                content = json.dumps(change(json.loads(content)))
            archive.writestr(name, content)
    return copy


def test_weights_that_unpack_to_far_more_than_the_model_are_refused(saved, monkeypatch):
    monkeypatch.setattr(registry, "_MAX_OVERHEAD", 0)  # even a tiny model's file is now too large
    monkeypatch.setattr(registry, "_MAX_BYTES_PER_WEIGHT", 4)
    with pytest.raises(UserError, match="far larger than the model"):
        load_model(saved[1])


def test_a_saved_model_gives_the_same_logits(saved):
    model, path = saved
    np.testing.assert_array_equal(load_model(path)(tiny_inputs(model)), model(tiny_inputs(model)))


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: BAIT,
        lambda stored: stored | {"config": stored["config"] | {"dtype": BAIT}},
        lambda stored: stored | {"config": stored["config"] | {"settings": {"units": BAIT}}},
        lambda stored: [stored],
    ],
)
def test_nothing_that_a_file_names_is_built(saved, tmp_path, change):
    with pytest.raises(UserError, match="damaged or cannot be used"):
        load_model(rewritten(saved[1], tmp_path / "best.keras", change))
    assert not CALLS


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return a function that installs a package with one entry point, for this test alone."""
    before = dict(registry.ARCHITECTURES)

    def write(package, entry, presets=()):
        files = {
            f"{package}-1.dist-info/METADATA": f"Name: {package}\nVersion: 1\n",
            f"{package}-1.dist-info/entry_points.txt": f"[msvdtr_tf.architectures]\n{entry}\n",
            f"{package}/__init__.py": "from msvdtr_tf.models import S2VT\nclass Own(S2VT): ...\n",
            **{f"{package}/presets/{name}.toml": text for name, text in presets},
        }
        for name, text in files.items():
            (path := tmp_path / package / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        monkeypatch.syspath_prepend(tmp_path / package)

    yield write
    registry.ARCHITECTURES.clear()
    registry.ARCHITECTURES.update(before)


def test_a_class_with_a_built_in_class_name_takes_over_no_file(saved, install, tmp_path):
    namesake = register("namesake")(type("LSTMCaptioner", (LSTMCaptioner,), {"__module__": "own"}))
    assert type(load_model(saved[1], name="lstm-captioner")) is LSTMCaptioner
    assert type(load_model(saved[1])) is LSTMCaptioner
    assert type(keras.saving.load_model(saved[1])) is LSTMCaptioner
    testing.random_model("namesake", {"units": 2, "embedding": 2}).save(tmp_path / "own.keras")
    assert type(keras.saving.load_model(tmp_path / "own.keras")) is namesake
    # A run of an earlier release stored such a class under the built-in one's Keras name.
    assert type(load_model(saved[1], name="namesake")) is namesake
    with pytest.raises(UserError, match="holds a LSTMCaptioner, not a S2VT"):
        load_model(saved[1], name="s2vt")


def test_an_entry_point_needs_no_decorator_and_a_broken_one_harms_no_other(install):
    install("plain_one", "plain = plain_one:Own")
    install("broken_one", "broken = broken_one:Gone")
    assert find_architecture("plain").__name__ == "Own"
    with pytest.raises(UserError, match=r"plug-in broken_one cannot supply.*Gone"):
        find_architecture("broken")


def test_names_that_are_taken_are_refused(install):
    with pytest.raises(UserError, match=r"cgru is taken by msvdtr_tf\.models\.cgru"):
        register("cgru")(type("Own", (LSTMCaptioner,), {"__module__": "own"}))
    install("first_twin", "twin = first_twin:Own")
    install("second_twin", "twin = second_twin:Own")
    install("clashing", "s2vt = clashing:Own", [("nmt-cgru", "")])
    with pytest.raises(UserError, match="Both first_twin and second_twin"):
        find_architecture("twin")
    with pytest.raises(UserError, match=r"plug-in clashing .* s2vt is taken"):
        find_architecture("s2vt")
    with pytest.raises(UserError, match="Two presets are called nmt-cgru"):
        resolve_config("nmt-cgru", {})


def test_a_plugins_preset_extends_ours_and_its_mistakes_are_named(install):
    parents = {"child": "s2vt", "circle": "circle"}
    presets = [(name, f"description = ''\nextends = '{to}'") for name, to in parents.items()]
    install("with_presets", "other = with_presets:Own", [*presets, ("bare", "description = ''")])
    assert resolve_config("child", {}) == resolve_config("s2vt", {})
    for name, message in {"circle": "extends itself", "bare": r"bare\.toml needs"}.items():
        with pytest.raises(UserError, match=message):
            resolve_config(name, {})


def test_the_contract_checks_catch_a_step_that_forgets_its_state(install):
    @register("forgetful")
    class Forgetful(LSTMCaptioner):
        def step(self, token, state, memory):
            return super().step(token, state, memory)[0], state, {}

    with pytest.raises(AssertionError, match="`step` differs from teacher forcing"):
        testing.check_contract("forgetful", {"units": 3, "embedding": 3})
