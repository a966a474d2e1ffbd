"""A frame with a row per model, observation and level, as forecast hubs keep them."""

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import metrics as made
from tests.forecasts import QUANTILES, as_long, with_bands
from tests.reference import assert_same

MODELS = ["p", "q"]


@pytest.fixture
def wide(sales):
    return with_bands(sales[:120], p=4, q=6).reset_index()


@pytest.fixture
def hub(wide):
    return as_long(wide, ["index", "region", "day", "y", "w"], QUANTILES).reset_index(drop=True)


def read(hub):
    return hub.fit.long("model", "index", quantile="level")


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("summary", {"by": "region", "totals": True, "weights": "w", "ci": 0.9, "cluster": "day"}),
        ("summary", {"over": "day", "baseline": "q", "metrics": ["wis", "relative_mae"]}),
        ("rolling", {"on": "day", "window": 5, "metrics": made.coverage(0.75)}),
        ("change", {"on": "region", "before": "east", "after": "west", "metric": "wis"}),
        ("slices", {"features": ["region"], "metric": made.interval_score(0.75)}),
    ],
)
def test_it_gives_what_the_pivoted_frame_does(engine, hub, wide, method, options):
    want = getattr(wide.fit, method)("y", MODELS, quantiles=QUANTILES, **options)
    assert_same(getattr(read(hub), method)("y", "forecast", **options), want)


def test_the_median_is_the_point_forecast_and_a_model_the_baseline(hub, wide):
    assert_same(read(hub).rmse("y", "forecast"), wide.fit.rmse("y", MODELS))
    assert_same(read(hub).line("y", "forecast"), wide.fit.line("y", MODELS))
    assert_same(
        read(hub).compare("y", "forecast", baseline="q", metric="wis"),
        wide.fit.compare("y", "p", baseline="q", metric="wis", quantiles=QUANTILES),
    )
    by_region = hub.groupby("region").fit.long("model", "index", quantile="level")
    assert_same(
        by_region.summary("y", "forecast"),
        wide.fit.summary("y", MODELS, by="region", quantiles=QUANTILES),
    )


@pytest.mark.parametrize("quantile", ["level", None])
def test_score_names_the_models_and_transform_gives_each_row_its_own(hub, wide, quantile):
    rows = hub if quantile else hub[hub["level"] == 0.5]
    fit = rows.fit.long("model", "index", quantile=quantile)
    want = wide.fit.score("y", MODELS, by="region", metric="mae")
    pd.testing.assert_frame_equal(fit.score("y", "forecast", by="region", metric="mae"), want)
    on_rows = fit.transform("y", "forecast", by="region", metric="mae")
    assert on_rows.index.equals(rows.index)
    own_scores = [want.loc[row.region, row.model] for row in rows.itertuples()]
    assert on_rows.tolist() == pytest.approx(own_scores)

    options = {"metric": "mae", "window": 3, "on": "index"}
    windows = wide.fit.transform("y", MODELS, **options).to_numpy()
    np.testing.assert_allclose(
        fit.transform("y", "forecast", **options),
        windows[rows["index"], 1 * (rows["model"] == "q")],
    )


@pytest.mark.parametrize(
    "as_loaded",
    [
        lambda levels: levels.astype(str),
        lambda levels: levels.astype("float32"),
        lambda levels: levels.astype("Float32"),
        lambda levels: levels.astype("category"),
        lambda levels: levels.astype(str).mask(levels.index % 2 == 0, levels.astype(str) + "0"),
        lambda levels: levels + (levels.index % 3) * 1e-16,
    ],
)
def test_levels_may_be_text_or_rounded(hub, as_loaded):
    hub["level"] = hub["level"].replace({0.125: 0.025, 0.875: 0.975})
    want = read(hub).summary("y", "forecast")
    assert "coverage_0.95" in set(want["metric"])
    assert_same(read(hub.assign(level=as_loaded(hub["level"]))).summary("y", "forecast"), want)


def test_an_absent_quantile_drops_its_observation_only_where_it_is_read(hub):
    fit = read(hub.query("not (model == 'q' and level > 0.9 and index < 20)"))
    assert fit.summary("y", "forecast", metrics="wis")["n"].tolist() == [100, 100]
    assert fit.summary("y", "forecast", metrics="wis", missing="pairwise")["n"].tolist() == [
        120,
        100,
    ]
    assert fit.summary("y", "forecast", metrics=made.coverage(0.75))["n"].tolist() == [120, 120]


def test_a_model_that_never_gives_a_level_is_named(hub):
    fit = read(hub.query("not (model == 'q' and level > 0.9)"))
    with pytest.raises(ValueError, match=r"model 'q' has no row of the level 0\.96875"):
        fit.summary("y", "forecast")
    assert fit.summary("y", "forecast", metrics="wis", missing="pairwise")["n"].tolist() == [120, 0]
    assert fit.summary("y", "forecast", metrics=made.coverage(0.75))["n"].tolist() == [120, 120]


def test_without_a_median_there_are_only_the_metrics_of_quantiles(hub, wide):
    fit = read(hub[hub["level"] != 0.5])
    others = {level: label for level, label in QUANTILES.items() if level != 0.5}
    want = wide.fit.summary("y", MODELS, quantiles=others, metrics=["wis", made.coverage(0.75)])
    assert_same(fit.summary("y", "forecast"), want)
    for method in (fit.rmse, fit.line, fit.corr):
        with pytest.raises(ValueError, match=r"point forecast, which is the level 0\.5"):
            method("y", "forecast")


def test_a_users_column_may_differ_between_models_but_not_between_levels(hub):
    hub["cost"] = np.where(hub["model"] == "p", 2, 3)
    costs = [made.mean_loss(lambda y, p, cost: cost, columns=[name]) for name in ("cost", "level")]
    assert read(hub).score("y", "forecast", metric=costs[0]).tolist() == [2, 3]
    with pytest.raises(ValueError, match="columns: column 'level' differs between the quantiles"):
        read(hub).score("y", "forecast", metric=costs[1])


@pytest.mark.parametrize(
    ("message", "spoil"),
    [
        ("quantile: column 'level': a level .* 0.125 for 12.5%",
         lambda x: x.eval("level = level * 100")),
        ("quantile: .* names no level in 240 row", lambda x: x.replace({"level": {0.5: np.nan}})),
        ("holds 'mean', which is no level",
         lambda x: x.astype({"level": str}).replace("0.5", "mean")),
        (r"1 row\(s\) repeat a model, id and level.*\(level 0\.", lambda x: pd.concat([x, x[:1]])),
        ("actual: column 'y' differs within an id.*level", lambda x: x.eval("y = y + level")),
    ],
)  # fmt: skip
def test_a_wrong_file_says_what_is_wrong(hub, message, spoil):
    with pytest.raises(ValueError, match=message):
        read(spoil(hub)).summary("y", "forecast")


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("name their level with quantile=", lambda x: x.fit.long("model", "index")),
        ("id: 'level' names the quantile",
         lambda x: x.fit.long("model", ["index", "level"], quantile="level")),
        ("quantile must be one column",
         lambda x: x.fit.long("model", "index", quantile=["level", "w"])),
        ("by: 'level' names the quantile", lambda x: read(x).summary("y", "forecast", by="level")),
        ("Leave one of them out", lambda x: read(x).summary("y", "forecast", quantiles={0.1: "w"})),
        ("quantile: the metric 'coverage_0.8' needs the level 0.1",
         lambda x: read(x).summary("y", "forecast", metrics=made.coverage(0.8))),
        ("baseline: the column 'w' has no quantiles",
         lambda x: read(x).compare("y", "forecast", baseline="w", metric="wis")),
    ],
)  # fmt: skip
def test_a_wrong_call_says_what_is_wrong(hub, message, call):
    with pytest.raises(ValueError, match=message):
        call(hub)
