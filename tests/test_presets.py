import pytest

from msvdtr_tf import UserError
from msvdtr_tf.models.registry import complete_model_settings
from msvdtr_tf.presets import list_presets, resolve_config, user_settings


def resolve(preset=None, config_file=None, **settings):
    return complete_model_settings(resolve_config(preset, user_settings(config_file, settings)))


@pytest.mark.parametrize("name", list_presets())
def test_each_preset_is_valid_and_the_papers_use_its_text(name):
    config = resolve(name)
    if name.startswith("paper-"):
        for side in (config.source, config.target):
            assert (side.normalize, side.segmentation, side.min_count) == ("caption", "word", 1)
        assert not config.model.arguments.get("scale_features")


def test_flags_win_over_the_file_and_the_file_over_the_preset(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text("[training]\nseed = 7\nbatch_size = 9\n[model]\nheads = 8", "utf-8-sig")
    config = resolve("caption-small", file, **{"training.seed": 8})
    assert (config.training.seed, config.training.batch_size) == (8, 9)
    assert (config.model.heads, config.model.width) == (8, 256)


def test_epochs_that_are_asked_for_are_not_stretched():
    assert resolve(task="caption").training.min_steps > 0
    assert resolve(task="caption", **{"training.epochs": 1}).training.min_steps == 0


def test_another_architecture_drops_the_presets_model_settings():
    assert resolve("caption-small", **{"model.architecture": "s2vt"}).model.units == 1000


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("caption-smal", {}, "Did you mean caption-small"),
        (None, {}, "Say what to train"),
        ("s2vt", {"task": "translate"}, "is for the task caption"),
        ("s2vt", {"training.epoch": 1}, "Did you mean training.epochs"),
        ("s2vt", {"epochs": 1}, "Did you mean training.epochs"),
        ("s2vt", {"model.unit": 1}, "Did you mean model.units"),
        ("s2vt", {"training.epochs": 0}, "training.epochs cannot be 0"),
        ("s2vt", {"training": 3}, "training cannot be 3"),
        ("s2vt", {"model.architecture": "cgru"}, "a model for the task translate"),
        ("caption-small", {"model.heads": 7}, "7 heads do not divide a width of 256"),
    ],
)
def test_a_wrong_setting_is_named(preset, settings, message):
    with pytest.raises(UserError, match=message):
        resolve(preset, **settings)


def test_a_config_file_that_is_not_toml_is_refused_with_its_line(tmp_path):
    (tmp_path / "mine.toml").write_text("[training]\nepochs: 3")
    with pytest.raises(UserError, match=r"mine.toml is not TOML.*line 2"):
        resolve("s2vt", tmp_path / "mine.toml")


def test_a_config_file_nested_past_reason_is_refused(tmp_path):
    (tmp_path / "mine.toml").write_text("a = " + "[" * 100_000)
    with pytest.raises(UserError, match=r"mine.toml is not TOML"):
        resolve("s2vt", tmp_path / "mine.toml")
