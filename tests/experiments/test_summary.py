"""Tables from stored results: nothing is trained here."""

import csv
import random
import statistics

import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments import plan_grid, reproduce
from msvdtr_tf.experiments.results import Result, pool
from msvdtr_tf.inference.evaluate import Outputs
from msvdtr_tf.scoring import compare, score

REFERENCES = [" ".join(f"w{row}x{word}" for word in range(8)) for row in range(80)]
CLIPS = [f"clip{row // 2}" for row in range(80)]


def outputs(quality, seed, rows=80, captions=False):
    chance = random.Random(seed)
    hypotheses = [
        " ".join(word if chance.random() < quality else "no" for word in text.split())
        for text in REFERENCES[:rows]
    ]
    references = [[text] for text in REFERENCES[:rows]]
    if captions:
        return Outputs(hypotheses, references, None, list(map(str, range(rows))), "tr", "caption")
    return Outputs(hypotheses, references, [""] * rows, CLIPS[:rows], "tr", "caption")


@pytest.fixture
def plan(toy, tmp_path):
    def make(grid, **options):
        paths = {"features": toy.features, "outside_text": toy.data, "out": tmp_path / "out"}
        return plan_grid(grid, toy.data, **paths, **options)

    return make


def records(plan):
    with (plan.out / f"{plan.name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_table_4_has_means_deviations_significance_and_the_papers_figures(plan):
    four = plan("table4")
    qualities = {"rnn-spm30k": 0.7, "attention-spm30k": 0.7, "init-spm30k": 0.9}
    expected = {cell: [] for cell in qualities}
    for job in four.jobs:
        found = outputs(qualities[job.cell], job.seed)
        Result(found, 8_304_460, 7900).write(job.folder)
        expected[job.cell].append(score(found.hypotheses, REFERENCES).scores["bleu"])
    reproduce(four)

    for record, scores in zip(records(four), expected.values(), strict=True):
        assert float(record["mean"]) == pytest.approx(statistics.mean(scores))
        assert float(record["deviation"]) == pytest.approx(statistics.stdev(scores))
        assert [float(record[f"seed_{seed}"]) for seed in (1, 2, 3)] == pytest.approx(scores)
    assert [record["paper_mean"] for record in records(four)] == ["37.0", "36.5", "36.7"]
    assert records(four)[1]["label"] == "'+ Multimodal attention"

    markdown = (four.out / "table4.md").read_text("utf-8")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines()[4:7]]
    best = expected["init-spm30k"]
    ours = f"{statistics.mean(best):.1f} ± {statistics.stdev(best):.1f}†"
    assert rows[2][1:] == [ours, "36.7 ± 0.1", "8.3M", "9.4M", "7,900"]
    assert "†" not in rows[0][1] + rows[1][1]
    latex = (four.out / "table4.tex").read_text("utf-8")
    assert r"$^\dagger$ & 36.7 $\pm$ 0.1 & 8.3M & 9.4M & 7,900 \\" in latex
    for text in (markdown, latex, records(four)[0]["notes"]):
        assert "not comparable with results on any other corpus" in text


def test_table_2_averages_only_complete_rows_and_says_what_is_missing(plan):
    two = plan("table2", seeds=2)
    for number, job in enumerate(two.jobs):
        if job.cell != "rnn-spm-6k-6k":
            Result(outputs(0.8, number, rows=10), 1, 1).write(job.folder)
    table = reproduce(two, train=False)
    bpe = [row.means["bleu"] for row in table.rows if "bpe" in (row.cell or "")]
    assert [row.means for row in table.rows[-2:]] == [{"bleu": statistics.fmean(bpe)}, {}]
    markdown = (two.out / "table2.md").read_text("utf-8")
    assert "0 of 2" in markdown
    assert "2 of 18 runs are not finished" in markdown


def test_results_of_other_settings_stay_out(plan):
    for job in plan("table4").jobs:
        Result(outputs(0.8, job.seed), 1, 1).write(job.folder)
    table = reproduce(plan("table4", settings={"training.epochs": 2}), train=False)
    assert [row.seeds for row in table.rows] == [(), (), ()]


def test_table_5_is_scored_as_captions_even_without_java(plan, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    five, found = plan("table5", only=["lstm-word"], seeds=1), outputs(0.8, 1, captions=True)
    Result(found, 1, 1).write(five.jobs[0].folder)
    (row,) = reproduce(five).rows
    assert row.means == pytest.approx(found.score(["bleu", "rouge_l", "cider"]).scores)


def test_cells_with_other_test_items_are_not_compared(plan):
    four = plan("table4", seeds=1)
    for job in four.jobs:
        Result(outputs(0.8, 1, rows=70 if "init" in job.cell else 80), 1, 1).write(job.folder)
    table = reproduce(four)
    assert [row.estimate("bleu").p_value for row in table.rows] == [None, 1, None]
    assert "not comparable: rnn-spm30k, attention-spm30k; init-spm30k" in table.notes[-1]


def test_a_users_labels_stay_text(plan, tmp_path):
    grid = tmp_path / "mine.toml"
    grid.write_text("[cells.a]\npreset = \"nmt-cgru\"\nlabels = ['=1|<b>50%_\\input']")
    mine = plan(grid)
    reproduce(mine, train=False)
    assert r"| =1\|\<b>50%\_\\input |" in (mine.out / "mine.md").read_text("utf-8")
    assert r"=1$|$$<$b$>$50\%\_\textbackslash{}input &" in (mine.out / "mine.tex").read_text(
        "utf-8"
    )
    assert records(mine)[0]["label"].startswith("'=1")


def test_a_damaged_result_is_named(plan):
    four = plan("table4")
    four.jobs[0].folder.mkdir(parents=True)
    (four.jobs[0].folder / "result.json").write_text("{")
    with pytest.raises(UserError, match=r"result\.json is damaged"):
        reproduce(four, train=False)


def test_with_one_seed_the_test_is_that_of_compare():
    a, b = outputs(0.80, 1), outputs(0.83, 2)
    pooled = pool({"a": [a], "b": [b]}, {"a": None, "b": "a"}, ["bleu"])
    systems = {"a": a.hypotheses, "b": b.hypotheses}
    expected = compare(systems, REFERENCES, groups=CLIPS, metrics=["bleu"]).estimates
    assert {name: pooled[name]["bleu"].estimate for name in "ab"} == {
        name: expected[name]["bleu"] for name in "ab"
    }


def test_one_lucky_seed_is_no_better_model():
    usual = [outputs(0.7, seed) for seed in range(3)]
    cells = {
        "usual": usual,
        "lucky": [*usual[:2], outputs(0.99, 2)],
        "steady": [outputs(0.8, seed) for seed in range(3)],
    }
    pooled = pool(cells, {"usual": None, "lucky": "usual", "steady": "usual"}, ["bleu"])
    lucky, steady = (pooled[name]["bleu"].estimate for name in ("lucky", "steady"))
    assert lucky.difference > steady.difference > 0
    assert lucky.p_value > 0.05 > steady.p_value
