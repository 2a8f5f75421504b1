"""Experiments: grids of runs over several seeds, results tables, comparisons and reports."""

from msvdtr_tf.experiments.comparing import compare_runs
from msvdtr_tf.experiments.planning import Plan, plan_grid
from msvdtr_tf.experiments.reporting import report
from msvdtr_tf.experiments.reproducing import reproduce
from msvdtr_tf.experiments.summary import Table

__all__ = ["Plan", "Table", "compare_runs", "plan_grid", "report", "reproduce"]
