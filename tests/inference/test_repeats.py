"""An observation that is scored several times counts once, or the call raises."""

import numpy as np
import pandas as pd
import pytest

from tests.reference import assert_same


def cross_validated(once, repeats=3):
    rng = np.random.default_rng(0)
    folds = [5 * repeat + rng.permutation(len(once)) % 5 for repeat in range(repeats)]
    return pd.concat(once.assign(fold=fold, repeat=i) for i, fold in enumerate(folds))


CALLS = {
    "interval": lambda fit, **options: fit.rmse("y", "p", ci=0.9, **options),
    "rows": lambda fit, **options: fit.compare("y", "p", baseline="q", by="store", **options),
    "change": lambda fit, **options: fit.change(
        "y", "p", on="region", before="east", after="west", ci=0.9, **options
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    "labels", [lambda x: x, lambda x: x.astype(str), lambda x: [x // 7, x % 7]]
)
def test_it_raises_and_its_remedy_gives_the_result_of_one_repeat(sales, call, labels):
    sales = sales.set_index(labels(sales.index))
    frame = cross_validated(sales)
    with pytest.raises(
        ValueError, match=r"1,800 of the 1,800 rows.*cluster=df.index.*serial=False"
    ):
        call(frame.fit)
    columns = ["ci_low", "ci_high"]
    assert_same(call(frame.fit, cluster=frame.index)[columns], call(sales.fit)[columns])
    assert_same(call(frame.fit, serial=False), call(frame.reset_index(drop=True).fit))


def test_folds_as_units_raise_too_and_values_alone_do_not(sales):
    frame = cross_validated(sales)
    with pytest.raises(ValueError, match=r"cluster=df.index in place of over"):
        frame.fit.compare("y", "p", baseline="q", over="fold")
    assert frame.fit.rmse("y", "p", over="fold")["n_groups"][0] == 15


def test_repeats_beyond_the_first_rows_are_found():
    once = pd.DataFrame({"y": np.arange(20_000.0), "p": 0})
    with pytest.raises(ValueError, match="cluster"):
        pd.concat([once, once]).fit.rmse("y", "p", ci=0.9)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda x: x, {"by": "repeat"}),
        (lambda x: x, {"over": "store"}),
        (lambda x: x.assign(y=x["y"] + x["repeat"]), {}),
        (lambda x: x.assign(y=x["store"]), {"by": "store"}),
        (lambda x: x[:750], {}),
    ],
    ids=["other groups", "one unit", "other actuals", "one actual", "under half"],
)
def test_labels_that_repeat_for_other_reasons_change_nothing(sales, change, options):
    frame = change(cross_validated(sales))
    results = (x.fit.rmse("y", "p", ci=0.9, **options) for x in (frame, frame.reset_index()))
    assert_same(*results)


def test_repeats_are_found_in_a_level_in_the_ids_of_long_and_in_totals(sales):
    frame = cross_validated(sales.drop(columns="day")).rename_axis("row")
    with pytest.raises(ValueError, match=r"cluster=df.index.get_level_values\('row'\)"):
        frame.set_index("repeat", append=True).fit.rmse("y", "p", ci=0.9)
    with pytest.raises(ValueError, match="In the totals, 1,800 of"):
        frame.fit.rmse("y", "p", by="repeat", totals=True, ci=0.9)

    log = frame.reset_index().melt(["row", "repeat", "y"], ["p", "q"], "model", "forecast")
    backtest = log.fit.long("model", ["row", "repeat"])
    with pytest.raises(ValueError, match="the column that identifies an observation"):
        backtest.compare("y", "forecast", baseline="q")
    result = backtest.compare("y", "forecast", baseline="q", cluster="row")
    assert_same(result[["p_value"]], sales.fit.compare("y", "p", baseline="q")[["p_value"]])


def test_actuals_that_agree_by_chance_or_by_class_are_no_repeats():
    noise = np.random.default_rng(0).normal(size=110)
    rare = pd.concat([pd.DataFrame({"y": np.zeros(50)}), pd.DataFrame({"y": np.arange(60) // 55})])
    by_class = pd.DataFrame({"y": np.arange(110) % 2}).set_index("y", drop=False, append=True)
    for frame in (rare.assign(p=noise), by_class.rename_axis([None, None]).assign(p=noise)):
        plain = frame.reset_index(drop=True)
        assert_same(frame.fit.rmse("y", "p", ci=0.9), plain.fit.rmse("y", "p", ci=0.9))
