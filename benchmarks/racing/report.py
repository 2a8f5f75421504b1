"""The results as one JSON object, and that object as Markdown tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from .contests import Result
from .race import ratio


def describe(results: Mapping[str, Result], limit: float) -> dict[str, Any]:
    """`ratios` has each contest's own ratio, and `other_ratios` those reported beside it."""
    report: dict[str, Any] = {"ratios": {}, "other_ratios": {}, "shares_of_limit": {}}
    report["contests"] = {}
    for name, result in results.items():
        sides = {side: found.summary(limit) for side, found in result.sides.items()}
        for key, (ours, theirs) in result.ratios.items():
            value = ratio(result.sides[ours], result.sides[theirs])
            report["ratios" if key == name else "other_ratios"][key] = value
            report["shares_of_limit"][key] = {
                "ours": sides[ours]["share_of_limit"],
                "theirs": sides[theirs]["share_of_limit"],
            }
        report["contests"][name] = {
            "unit": result.unit,
            "work": result.work,
            "agreement": result.agreement,
            "sides": sides,
        }
    return report


def tables(report: Mapping[str, Any]) -> Iterator[str]:
    yield "| Key | Our speed over theirs | Our share of peak | Their share of peak |"
    yield "|---|--:|--:|--:|"
    for key, value in {**report["ratios"], **report["other_ratios"]}.items():
        shares = [_share(share) for share in report["shares_of_limit"][key].values()]
        yield _row(f"`{key}`", f"{value:.2f}", *shares)
    yield ""
    yield "| Benchmark | Side | Speed | Rounds | Compiling, s | Peak memory, GB |"
    yield "|---|---|--:|--:|--:|--:|"
    for name, contest in report["contests"].items():
        for side, found in contest["sides"].items():
            speed = f"{found['speed']:,.{0 if found['speed'] >= 100 else 2}f} {contest['unit']}"
            costs = f"{found['compile_seconds']:.1f}", f"{found['peak_memory_gb']:.1f}"
            yield _row(f"`{name}`", side, speed, len(found["rounds"]), *costs)
    yield ""
    for name, contest in report["contests"].items():
        if figures := [f"{side} {value:.6f}" for side, value in contest["agreement"].items()]:
            yield f"- `{name}`, from the same weights: {', '.join(figures)}."
    machine = report["machine"]
    yield (
        f"- The peak rate is {machine['limit_gflops']:.0f} GFLOP/s; cores: {machine['cores']}. "
        f"The benchmarks took {report['minutes']:.1f} minutes."
    )


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"
