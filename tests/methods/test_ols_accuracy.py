"""Against exact arithmetic, a regression has its six digits or its reason."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from pandas_fitstats import from_chunks
from tests.least_squares import exact_fit, fractions
from tests.strategies import hard_frames, seeds, weights_of

NUMBERS = ["coefficient", "se", "ci_low", "ci_high", "p_value", "r2", "r2_adjusted", "residual_se"]


def in_chunks(frame):
    return from_chunks([frame[at::3] for at in range(3)])


def assert_six_digits(result, frame, x, intercept=True, weights=None):
    """Whatever is given must be right, to six digits of the larger of itself and its error."""
    exact = exact_fit(frame["y"], frame[x].to_numpy().T, intercept, weights and frame[weights])
    if result["coefficient"].isna().all():
        return
    assert exact is not None
    for row, coefficient, variance in zip(result.itertuples(), *exact[:2], strict=True):
        if pd.isna(row.reason):
            error = Fraction(row.coefficient) - coefficient
            assert error**2 <= max(coefficient**2, variance) / 10**12
            assert abs(Fraction(row.se) ** 2 - variance) <= variance / 500_000
            r2 = 1 - exact.residual_squares / exact.total_squares
            assert row.r2 == pytest.approx(float(r2), abs=1e-6, rel=1e-6)


@st.composite
def hard_designs(draw):
    """Columns with offsets and scales, each of which may be nearly a sum of those before it."""
    rng, count = draw(seeds), draw(st.integers(1, 5))
    rows = count + draw(st.sampled_from([2, 10, 150]))
    columns = [rng.standard_t(3, size=rows)]
    for _ in range(count):
        apart = draw(st.sampled_from([1, 1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8, 1e-12, 0]))
        factors = rng.normal(size=len(columns)) * rng.integers(2, size=len(columns))
        columns.append(factors @ columns + apart * rng.normal(size=rows))
    offsets = st.sampled_from([0, 0, 3, 2000, -1e6, 1e10])
    scales = st.sampled_from([1, 1, 1e-3, 1e9, 1e-140, 1e140])
    frame = pd.DataFrame({i: (x + draw(offsets)) * draw(scales) for i, x in enumerate(columns)})
    frame = frame.rename(columns={count: "y"})
    return frame.assign(w=rng.lognormal(0, 3, rows)) if draw(st.booleans()) else frame


@given(hard_designs(), st.booleans(), st.booleans())
def test_six_digits_or_a_reason(engine, frame, intercept, chunks):
    x, weights = [name for name in frame if name not in ("y", "w")], weights_of(frame)
    front = in_chunks(frame) if chunks else frame.fit
    result = front.ols("y", x, intercept=intercept, weights=weights, weight_kind="precision")
    assert_six_digits(result, frame, x, intercept, weights)
    assert chunks or "near_perfect_fit" not in set(result["reason"])


@given(hard_frames(), st.sampled_from(["sampling", "precision"]), st.booleans(), st.booleans())
def test_hard_input_gives_finite_numbers_or_a_reason(frame, kind, intercept, clustered):
    frame = frame.assign(q=np.roll(frame["p"], 1), c=np.arange(len(frame)) % 7)
    options = {"by": "g", "weights": weights_of(frame), "weight_kind": kind, "intercept": intercept}
    cluster = "c" if clustered else None
    result = frame.fit.ols("y", ["p", "q"], totals=True, ci=0.95, cluster=cluster, **options)
    assert not np.isinf(result[NUMBERS]).any(axis=None)
    assert result[NUMBERS].isna().any(axis=1).equals(result["reason"].notna())
    assert not np.isinf(frame.fit.residuals("y", ["p", "q"], **options)).any()


def test_a_far_first_row_costs_chunks_no_digit(engine):
    rng, group = np.random.default_rng(0), np.arange(300).repeat(70)
    a, apart, noise = rng.integers(3, size=(3, len(group))) * 0.7
    a[::70] = 6
    b = 1.1 * a + apart * np.geomspace(1e-4, 1e-2, 300)[group]
    frame = pd.DataFrame({"g": group, "a": a, "b": b, "y": a - b + noise})
    once, refined = (
        front.ols("y", ["a", "b"], by="g") for front in (from_chunks([frame]), frame.fit)
    )
    assert 0.5 < once["se"].notna().mean() < 1
    np.testing.assert_allclose(once["se"].fillna(refined["se"]), refined["se"], rtol=1e-6)


def powers_of_years(degree, first=1990, last=2024, repeats=1):
    year = np.arange(first, last + 1.0).repeat(repeats)
    y = np.sin(year / 9) + np.random.default_rng(0).normal(0, 0.1, len(year))
    return pd.DataFrame({power: year**power for power in range(1, degree + 1)}).assign(y=y)


@pytest.mark.parametrize("chunks", [False, True])
@pytest.mark.parametrize("case", ["Longley", "35 years", "5 years"])
def test_longley_and_a_year_with_its_square_have_results(engine, case, chunks):
    if case == "Longley":
        frame = sm.datasets.longley.load_pandas().data.rename(columns={"TOTEMP": "y"})
    else:
        frame = powers_of_years(2, 1990 if case == "35 years" else 2020, repeats=12)
    x = list(frame.columns.drop("y"))
    result = (in_chunks(frame) if chunks else frame.fit).ols("y", x)
    assert result["reason"].isna().all()
    assert_six_digits(result, frame, x)


def test_a_cubic_in_years_needs_the_rows_again():
    frame = powers_of_years(3)
    result = frame.fit.ols("y", [1, 2, 3])
    assert result["reason"].isna().all()
    assert_six_digits(result, frame, [1, 2, 3])
    assert set(in_chunks(frame).ols("y", [1, 2, 3])["reason"]) == {"collinear"}


@pytest.mark.parametrize("unit", ["row", "cluster"])
@pytest.mark.parametrize("case", ["cubic", "close"])
def test_refined_fits_have_robust_errors_too(case, unit):
    frame = powers_of_years(3 if case == "cubic" else 1)
    x = list(frame.columns.drop("y"))
    if case == "close":
        frame["y"] = frame[1] / 7 + 1e-12 * frame["y"]
    units = np.arange(35) % (35 if unit == "row" else 6)
    rests = (frame[units != one] for one in set(units))
    refits = np.array([exact_fit(rest["y"], rest[x].to_numpy().T)[0] for rest in rests])
    moves = (refits - refits[0]).astype(float)

    beside_another = pd.concat([frame.assign(g=0, y=np.cos(units)), frame.assign(g=1)])
    options = {"robust": True} if unit == "row" else {"cluster": np.tile(units, 2)}
    result = beside_another.fit.ols("y", x, by="g", **options).query("g == 1")
    np.testing.assert_allclose(result["se"], np.sqrt((len(moves) - 1) * moves.var(axis=0)), 1e-6)


def test_the_residuals_of_a_close_fit_keep_their_digits():
    frame = powers_of_years(2)
    frame["y"] = frame[2] / 7 + 1e-7 * frame["y"]
    intercept, *slopes = exact_fit(frame["y"], [frame[1], frame[2]]).coefficients
    want = fractions(frame["y"]) - intercept - np.dot(slopes, [fractions(frame[i]) for i in (1, 2)])
    np.testing.assert_allclose(frame.fit.residuals("y", [1, 2]), want.astype(float), rtol=1e-6)
