"""Trains one grid of two tiny cells, and reports on its runs."""

import json
import shutil
from types import SimpleNamespace

import pytest
from PIL import Image

from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments import plan_grid, report, reproducing
from msvdtr_tf.experiments.reproducing import order_for
from msvdtr_tf.experiments.results import Result
from msvdtr_tf.experiments.worker import train_and_test
from msvdtr_tf.storage.run import RunFolder

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("trained-grid")]

GRID = """
seeds = 1
metrics = ["bleu", "chrf"]
segmenters.small = { segmentation = "bpe", size = 1000 }

[settings]
model = { width = 16, heads = 2, feed_forward = 16, decoder_layers = 1, units = 16, embedding = 16 }
training = { epochs = 4, batch_size = 8, learning_rate = 0.03, warmup_steps = 1, xla = false }
search.beam = 1

[cells.captioner]
preset = "caption-small"
settings.training.average_decay = 0

[cells.translator]
preset = "paper-mmt-attention"
segmenters.target = "small"
settings.model.encoder_layers = 1
"""


@pytest.fixture(scope="module")
def grid(cli, make_toy, tmp_path_factory):
    """The grid after its two shards, with what each printed."""
    folder = tmp_path_factory.mktemp("grid")
    toy, file = make_toy(folder), folder / "mine.toml"
    file.write_text(GRID)
    paths = {"data": toy.data, "features": toy.features, "out": folder / "out"}
    command = ["reproduce", file, *(f"--{flag}={path}" for flag, path in paths.items())]
    shards = [cli(*command, "--shard", shard) for shard in ("1/2", "2/2")]
    for shard in shards:
        assert shard.exit_code == 0, shard.stderr
    return SimpleNamespace(command=command, shards=shards, plan=plan_grid(file, **paths))


def test_the_last_shard_leaves_the_whole_table(grid):
    first, second = grid.shards
    assert "Epoch 4/4" in first.stderr
    assert "1 of 2 runs are not finished" in first.stdout
    assert "not finished" not in second.stdout
    assert (grid.plan.out / "mine.md").read_text("utf-8") == second.stdout
    captioner, translator = (Result.read(job.folder) for job in grid.plan.jobs)
    assert captioner.outputs.clips == [f"test{number}" for number in range(12)]
    assert len(translator.outputs.hypotheses) == 24
    assert f"{translator.parameters:,} parameters" in second.stderr
    assert (grid.plan.jobs[1].folder / "target_tokenizer" / "codes.txt").is_file()


def test_finished_runs_are_skipped(grid, cli, monkeypatch):
    monkeypatch.setattr(reproducing, "launch", pytest.fail)
    assert cli(*grid.command).stdout == grid.shards[1].stdout
    assert cli(*grid.command, "--dry-run").stdout.count(" finished ") == 2


def rows_of(table):
    return [line for line in table.splitlines() if line.startswith("|")]


def test_a_broken_run_resumes_and_takes_a_new_limit(grid, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(reproducing, "launch", lambda job: train_and_test(order_for(job)))
    out = shutil.copytree(grid.plan.out, tmp_path / "out")
    run = out / grid.plan.jobs[0].folder.relative_to(grid.plan.out)
    (run / "result.json").unlink()
    max((run / "checkpoints").iterdir()).unlink()
    assert " started " in cli(*grid.command, "--out", out, "--dry-run").stdout
    again = cli(*grid.command, "--out", out, "--set", "video.max_pixels=7")
    assert RunFolder(run).read_config().video.max_pixels == 7
    assert "Resuming after 3 epochs" in again.stderr
    assert rows_of(again.stdout) == rows_of(grid.shards[1].stdout) != []


def test_a_finished_run_is_scored_on_val_and_compared_as_a_folder(grid, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(reproducing, "launch", lambda job: train_and_test(order_for(job)))
    out = shutil.copytree(grid.plan.out, tmp_path / "out")
    run = out / grid.plan.jobs[0].folder.relative_to(grid.plan.out)
    (run / "result.json").unlink()
    table = cli(*grid.command, "--out", out, "--only", "captioner", "--split", "val")
    assert "Validation scores" in table.stdout
    assert "Epoch" not in table.stderr
    assert not Result.exists(run)
    assert (out / "mine.md").read_text("utf-8") == grid.shards[1].stdout
    outputs = Result.read(run, "val").outputs
    assert outputs.clips == [f"val{number}" for number in range(12)]

    runs = [grid.plan.jobs[0].folder, run]
    printed = json.loads(cli("compare", *runs, "--split=val", "--metrics=chrf", "--json").stdout)
    found = printed["systems"][str(run)]["chrf"]
    assert (found["score"], found["difference"]) == (outputs.score(["chrf"]).scores["chrf"], 0)
    assert "cannot be compared" in cli("compare", run, grid.plan.jobs[1].folder).stderr


@pytest.fixture(scope="module")
def page(grid, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    Image.new("RGB", (20, 10), "red").save(folder / "test0.jpg")
    (folder / "test3.mp4").write_text("no video")
    runs = [job.folder for job in grid.plan.jobs]
    path = folder / "page.html"
    result = cli("report", *runs, "--videos", folder, "--max-items", 8, "--out", path)
    assert result.exit_code == 0, result.stderr
    assert "No frames for test3" in result.stderr
    return path


def test_the_report_holds_what_the_runs_decode(grid, page):
    text = page.read_text("utf-8")
    content = json.loads(text.split('type="application/json">')[1].split("</script>")[0])
    captions, translations = (Result.read(job.folder).outputs for job in grid.plan.jobs)
    rows = range(0, 24, 3)
    assert [item["source"] for item in content["items"]] == [translations.sources[r] for r in rows]
    shown = [
        [" ".join(word for word, _ in output["words"]) for output in system["outputs"]]
        for system in content["systems"]
    ]
    assert shown[0] == [captions.hypotheses[row // 2] for row in rows]
    assert shown[1] == [translations.hypotheses[row] for row in rows]
    assert content["systems"][1]["scores"] == translations.score().scores
    output = content["systems"][1]["outputs"][0]
    assert {map["over"]: len(map["columns"]) for map in output["maps"]} == {
        "source": 5,
        "frames": 5,
    }
    assert content["leftOut"] == ["test2", "test5", "test8", "test11"]
    for map in output["maps"]:
        assert map["film"] is None  # another tool made the features, from frames unknown to us
        assert [sum(row) for row in map["weights"]] == pytest.approx(
            [1000] * len(output["pieces"]), abs=3
        )


def test_the_report_works_in_a_browser(page, browser):
    browser.open(page)
    browser.click("#attention")
    assert len(browser.each("article")) == 8
    assert browser.each(".strip", "naturalWidth") == [128]
    assert len(browser.each(".map")) == 8 * 3
    assert "the red dog <script>" in browser.each(".source")
    assert browser.problems() == []


def test_a_reports_mistakes_are_named(grid, tmp_path):
    run = grid.plan.jobs[0].folder
    for runs, options, message in [
        ([run, run], {}, "given twice"),
        ([tmp_path], {}, "is not a run"),
        ([run], {"out": tmp_path}, "is a folder"),
        ([run], {"videos": tmp_path / "absent"}, "no folder"),
        ([run], {"metrics": ["blue"]}, "Did you mean bleu"),
    ]:
        with pytest.raises(UserError, match=message):
            report(runs, **options)
