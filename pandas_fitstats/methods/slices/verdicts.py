"""The verdicts of ``slices``: a finding is tested on all rows, and on those of no earlier one."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from pandas_fitstats.inference import inference
from pandas_fitstats.inference.contrast import excess_p_value, paired_excess_p_value
from pandas_fitstats.inference.verdicts import VERDICTS
from pandas_fitstats.methods.change.sides import FIRST, NEITHER, SECOND, side_by_side
from pandas_fitstats.methods.slices.findings import Marks, Slice
from pandas_fitstats.tally.plan import PredictionPlan


def verdicts(
    found: list[Slice], combinations: int, frame: pd.DataFrame, plan: PredictionPlan, ci: float
) -> dict[Hashable, np.ndarray]:
    """Give ``p_adjusted`` and ``verdict``.

    A skewed loss makes the t test too eager in one direction and the search's z-score in the other,
    so a slice gets the largest of their p-values.
    """
    # Bonferroni: each combination of features has an equal share, which its segments divide.
    tests = combinations * np.array([x.rivals for x in found], float)
    z = np.array([x.z for x in found])
    p_value = inference.t_test(z, np.ones(len(z)), np.full(len(z), np.inf))
    for only_open in (True, False):
        rounds: dict[tuple[int, int], list[int]] = {}
        for i in np.flatnonzero(p_value * tests < 1).tolist():  # the others already get 1
            if only_open or found[i].rank:
                rounds.setdefault((found[i].pair, found[i].rank), []).append(i)
        for (pair, _), together in rounds.items():
            one_pair = replace(plan, columns=plan.columns.only([pair]))
            tested = _t_tests([found[i].marks for i in together], only_open, frame, one_pair)
            p_value[together] = np.maximum(p_value[together], tested)

    p_adjusted = np.fmin(p_value * tests, 1)  # a slice with too few units for a test gets 1
    for _, run in groupby(range(len(found)), lambda i: (found[i].group, found[i].pair)):
        # Slices with a verdict keep the search's order, so none gets less than one above it.
        worse = [i for i in run if p_adjusted[i] < 1 - ci]
        p_adjusted[worse] = np.maximum.accumulate(p_adjusted[worse])
    verdict = np.where(p_adjusted < 1 - ci, VERDICTS.index("worse"), VERDICTS.index("inconclusive"))
    return {"p_adjusted": p_adjusted, "verdict": verdict}


def _t_tests(
    found: list[Marks], only_open: bool, frame: pd.DataFrame, plan: PredictionPlan
) -> np.ndarray:
    """Test one finding of each of some groups, by the jackknife over its rows or clusters."""
    side = np.full(len(frame), NEITHER, np.int8)
    owner = np.zeros(len(frame), np.min_scalar_type(-len(found)))
    for number, marks in enumerate(found):
        side[marks.rows] = _sides(marks, len(side[marks.rows]), only_open)
        owner[marks.rows] = number
    counting, metric = plan.counting._replace(min_n=1), plan.metrics[0]
    keys = replace(plan.keys, side=side, by=[owner], sort=True, dropna=False)
    plan = replace(plan, keys=keys, counting=counting)
    reader = plan.read(frame)
    (sides,) = side_by_side(reader.tally, plan, reader)
    rest, own, units = sides.level.groups.moments[0], sides.second[0], sides.units[0]
    if plan.columns.baseline is None:
        return excess_p_value(metric, counting, rest, own, units)
    return paired_excess_p_value(metric, counting, own, units.second)


def _sides(marks: Marks, size: int, only_open: bool) -> np.ndarray:
    tested = marks.usable & marks.open_rows if only_open else marks.usable
    own, others = (np.unpackbits(tested & x, count=size) for x in (marks.inside, ~marks.inside))
    return NEITHER - own * (NEITHER - SECOND) - others * (NEITHER - FIRST)
