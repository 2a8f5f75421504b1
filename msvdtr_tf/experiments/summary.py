"""Gathers a grid's finished runs into a table, and writes it as Markdown, LaTeX and CSV."""

import logging
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msvdtr_tf.experiments.grids import Average
from msvdtr_tf.experiments.planning import Plan, digest
from msvdtr_tf.experiments.results import Pooled, Result, pool
from msvdtr_tf.inference.evaluate import Outputs
from msvdtr_tf.scoring import METRICS, Estimate
from msvdtr_tf.scoring.bootstrap import RESAMPLES
from msvdtr_tf.scoring.metrics import KEYED_DEFAULTS
from msvdtr_tf.scoring.scores import write_records
from msvdtr_tf.storage.atomic import write_text

logger = logging.getLogger(__name__)

Cells = list[list[str]]
_MARK = "†"
_PAPER_NOTE = (
    "The paper columns hold the figures that the paper prints. They are not comparable with "
    "results on any other corpus, or with other settings."
)
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"${sign}$" for sign in "<>|"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # at a row's start, they would belong to \\
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
    "–": "--",
    _MARK: r"$^\dagger$",
}


@dataclass(frozen=True)
class Row:
    """One cell's results, or an average of cells if `cell` is None.

    `scores` is empty until one of the cell's runs has finished.
    """

    labels: tuple[str, ...]
    means: Mapping[str, float]
    paper: Mapping[str, tuple[float, ...]]
    cell: str | None = None
    baseline: str | None = None
    folder: str | None = None
    seeds: tuple[int, ...] = ()
    scores: Mapping[str, Pooled] = field(default_factory=dict)
    parameters: int | None = None
    vocabulary: int | None = None

    def estimate(self, metric: str) -> Estimate | None:
        return self.scores[metric].estimate if metric in self.scores else None


@dataclass(frozen=True)
class Table:
    """The results of a grid.

    Attributes:
        title: The grid's title.
        columns: The headings of the columns that describe each row.
        metrics: The keys of the metrics.
        seeds: The number of seeds that each cell has once all its runs are finished.
        rows: A row for each cell, and then one for each average. A row has `labels`, and `means`
            and `scores` by metric.
        notes: Remarks that are printed under the table.
        split: The split that was scored.
    """

    title: str
    columns: tuple[str, ...]
    metrics: tuple[str, ...]
    seeds: int
    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    split: str = "test"


def summarize(plan: Plan, stock_meteor: bool = False) -> Table:
    grid, notes = plan.grid, list(plan.notes)
    folders = {job.cell: job.folder.parent for job in plan.jobs}
    results: dict[str, dict[int, Result]] = {name: {} for name in folders}
    for job in plan.jobs:
        if job.state == "finished":
            results[job.cell][job.seed] = Result.read(job.folder, job.split)
    if missing := len(plan.jobs) - sum(map(len, results.values())):
        notes.append(f"Incomplete: {missing} of {len(plan.jobs)} runs are not finished.")

    groups = _by_test_set(results)
    if len(groups) > 1:
        listed = "; ".join(", ".join(group) for group in groups)
        notes.append(f"These groups differ in their test items and are not comparable: {listed}.")
        logger.warning(notes[-1])
    baselines = {name: grid.cells[name].baseline for name in folders}
    scores: dict[str, dict[str, Pooled]] = {}
    for group in groups:
        captions = next(iter(group.values()))[0].sources is None
        # With the default metrics, a missing Java only skips METEOR instead of failing.
        usual = captions and grid.metrics == KEYED_DEFAULTS
        scores |= pool(group, baselines, None if usual else grid.metrics, stock_meteor)

    rows = {}
    for name, by_seed in results.items():
        first, pooled = next(iter(by_seed.values()), None), scores.get(name, {})
        rows[name] = Row(
            labels=grid.labels(name),
            means={key: found.estimate.score for key, found in pooled.items()},
            paper=grid.cells[name].paper if plan.split == "test" else {},
            cell=name,
            baseline=baselines[name],
            folder=folders[name].name,
            seeds=tuple(by_seed),
            scores=pooled,
            parameters=first.parameters if first else None,
            vocabulary=first.vocabulary if first else None,
        )
    metrics = grid.metrics or tuple(dict.fromkeys(key for row in scores.values() for key in row))
    averages = [
        _average(a, rows, metrics, plan.split) for a in grid.averages if set(a.cells) <= set(rows)
    ]
    return Table(
        title=grid.title or plan.name,
        columns=grid.columns,
        metrics=metrics,
        seeds=len(plan.jobs) // len(rows),
        rows=(*rows.values(), *averages),
        notes=tuple(notes),
        split=plan.split,
    )


def _by_test_set(
    results: Mapping[str, Mapping[int, Result]],
) -> list[dict[str, list[Outputs]]]:
    """Group the cells by their references. Missing clips or normalisation can make them differ."""
    groups: dict[str, dict[str, list[Outputs]]] = {}
    for name, by_seed in results.items():
        if runs := [result.outputs for result in by_seed.values()]:
            key = digest(runs[0].references, runs[0].clips, runs[0].sources is None)
            groups.setdefault(key, {})[name] = runs
    return list(groups.values())


def _average(average: Average, rows: Mapping[str, Row], metrics: Sequence[str], split: str) -> Row:
    parts = [rows[name].means for name in average.cells]
    complete = [key for key in metrics if all(key in part for part in parts)]
    means = {key: statistics.fmean(part[key] for part in parts) for key in complete}
    return Row(average.labels, means, average.paper if split == "test" else {})


def write_table(table: Table, folder: Path, name: str) -> None:
    """Write `name`.md, .tex and .csv. The CSV has unrounded figures for each row and metric."""
    write_text(folder / f"{name}.md", as_markdown(table))
    write_text(folder / f"{name}.tex", as_latex(table))
    records = [_record(table, row, key) for row in table.rows for key in table.metrics or [""]]
    write_records(folder / f"{name}.csv", records)


def as_markdown(table: Table) -> str:
    blocks = [f"## {_markdown_text(table.title)}", _markdown(_scores(table), len(table.columns))]
    blocks.append("\n".join(f"- {_markdown_text(note)}" for note in _notes(table)))
    if len(tests := _tests(table)) > 1:
        blocks.append(_markdown(tests, left=3))
    if signatures := _signatures(table):
        blocks.append("\n".join(["```", *signatures, "```"]))
    return "\n\n".join(blocks) + "\n"


def as_latex(table: Table) -> str:
    header, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in _scores(table))
    left = len(table.columns)
    alignment = "l" * left + "r" * (len(_scores(table)[0]) - left)
    caption = _latex_text(" ".join([f"{table.title}.", *_notes(table)]))
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {signature}" for signature in _signatures(table)),
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _scores(table: Table) -> Cells:
    """Return the header and the rows. Each of the paper's columns follows the measured one."""
    rows = table.rows
    ours = {key: (METRICS[key], [_score(row, key) for row in rows]) for key in table.metrics}
    ours["parameters"] = "Parameters", [_size(row.parameters, "parameters") for row in rows]
    ours["vocabulary"] = "Target pieces", [_size(row.vocabulary, "vocabulary") for row in rows]
    columns = [[name, *(row.labels[i] for row in rows)] for i, name in enumerate(table.columns)]
    for key, (name, values) in ours.items():
        columns.append([name, *values])
        if any(key in row.paper for row in rows):
            columns.append([f"{name} (paper)", *(_printed(row, key) for row in rows)])
    if any(row.cell and len(row.seeds) < table.seeds for row in rows):
        done = (f"{len(row.seeds)} of {table.seeds}" if row.cell else "–" for row in rows)
        columns.append(["Seeds", *done])
    return [list(row) for row in zip(*columns, strict=True)]


def _score(row: Row, key: str) -> str:
    if key not in row.means:
        return "–"
    text = f"{row.means[key]:.1f}"
    if pooled := row.scores.get(key):
        low, high = pooled.estimate.difference_interval or (0, 0)
        text += "" if pooled.deviation is None else f" ± {pooled.deviation:.1f}"
        text += "" if low <= 0 <= high else _MARK
    return text


def _size(count: float | None, key: str) -> str:
    if count is None:
        return "–"
    return f"{count / 1e6:.1f}M" if key == "parameters" and count >= 1e6 else f"{count:,.0f}"


def _printed(row: Row, key: str) -> str:
    if key not in row.paper:
        return "–"
    if key not in METRICS:
        return _size(row.paper[key][0], key)
    return " ± ".join(f"{number:.1f}" for number in row.paper[key])


def _tests(table: Table) -> Cells:
    names = {row.cell: " ".join(row.labels).strip() for row in table.rows}
    lines = [["Cell", "Baseline", "Metric", "Difference", "95% interval", "p"]]
    for row in table.rows:
        for key, pooled in row.scores.items():
            found = pooled.estimate
            if found.difference_interval is not None:
                interval = "{:+.2f} to {:+.2f}".format(*found.difference_interval)
                figures = [f"{found.difference:+.2f}", interval, f"{found.p_value:.3f}"]
                lines.append([names[row.cell], names[row.baseline], METRICS[key], *figures])
    return lines


def _notes(table: Table) -> list[str]:
    split = "Test" if table.split == "test" else "Validation"
    several = f"{split} scores: the mean ± the sample standard deviation over {table.seeds} seeds."
    notes = [several if table.seeds > 1 else f"{split} scores of one seed.", *table.notes]
    if tests := _tests(table)[1:]:
        drawn = f"{split.lower()} items {'and seeds' if table.seeds > 1 else 'alone'}"
        baselines = " or ".join(dict.fromkeys(line[1] for line in tests))
        notes.append(
            f"{_MARK} marks a difference from the row's baseline ({baselines}) whose 95% "
            f"interval excludes 0, by a paired bootstrap of {RESAMPLES:,} draws over {drawn}."
        )
    return notes + [_PAPER_NOTE] * any(row.paper for row in table.rows)


def _signatures(table: Table) -> list[str]:
    scores = (score for row in table.rows for score in row.scores.items())
    return list(dict.fromkeys(f"{METRICS[key]}: {pooled.signature}" for key, pooled in scores))


def _record(table: Table, row: Row, key: str) -> dict[str, Any]:
    pooled, found = row.scores.get(key), row.estimate(key)
    low, high = (found and found.difference_interval) or (None, None)
    paper_mean, paper_deviation, *_ = (*row.paper.get(key, ()), None, None)
    paper_sizes = {name: int(row.paper[name][0]) for name in row.paper if name not in METRICS}
    return {
        "cell": row.cell,
        "label": " ".join(row.labels).strip(),
        "metric": key,
        "mean": row.means.get(key),
        "deviation": pooled and pooled.deviation,
        "seeds": len(row.seeds) if row.cell else None,
        **{
            f"seed_{seed}": pooled.by_seed[row.seeds.index(seed)]
            if pooled and seed in row.seeds
            else None
            for seed in range(1, table.seeds + 1)
        },
        "baseline": row.baseline,
        "difference": found and found.difference,
        "difference_low": low,
        "difference_high": high,
        "p_value": found and found.p_value,
        "parameters": row.parameters,
        "vocabulary": row.vocabulary,
        "paper_mean": paper_mean,
        "paper_deviation": paper_deviation,
        "paper_parameters": paper_sizes.get("parameters"),
        "paper_vocabulary": paper_sizes.get("vocabulary"),
        "signature": pooled and pooled.signature,
        "folder": row.folder,
        "notes": " ".join([*table.notes, *[_PAPER_NOTE] * bool(row.paper)]),
        "split": table.split,
    }


def _markdown(cells: Sequence[Sequence[str]], left: int) -> str:
    """The first `left` columns are aligned to the left, and the rest to the right."""
    rows = [[_markdown_text(cell) for cell in row] for row in cells]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * w if i < left else "-" * (w - 1) + ":" for i, w in enumerate(widths)])
    padded = (
        (cell.ljust(widths[i]) if i < left else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\|`*\[\]~&$]|<(?! )|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _latex_text(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))
