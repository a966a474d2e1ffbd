"""``pandas_fitstats.score`` and ``scorer`` against scikit-learn's own functions and scorers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from pandas_fitstats import metrics, score, scorer

FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("kind", [np.array, list, tuple, pd.Series, pd.Index, pd.array])
def test_any_kind_of_array(sales, kind):
    y, p, w = kind(sales["y"].tolist()), kind(sales["p"].tolist()), sales["w"].tolist()
    assert score(y, p) == pytest.approx(r2_score(y, p))
    want = mean_absolute_error(y, p, sample_weight=w)
    assert score(y, p, metric="mae", weights=w) == pytest.approx(want)


def test_series_are_aligned_and_arrays_go_by_position(sales):
    test = sales.sample(200, random_state=0)
    y, p = test["y"], test["p"]
    want = r2_score(y, p)
    assert score(y, sales["p"]) == pytest.approx(want)
    assert score(y, p.to_numpy()[:, None]) == score(y.to_numpy(), p) == pytest.approx(want)
    by_store = score(y.to_numpy(), p.to_numpy(), by=test["store"])
    pd.testing.assert_series_equal(by_store, test.fit.score("y", "p", by="store"))
    with pytest.raises(ValueError, match="to_numpy"):
        score(y, p.reset_index(drop=True))


def test_several_models_and_metrics():
    got = score([1, 2], {"a": [1, 4], "b": [0, 0]}, metrics=["mae", "bias"])
    assert got.to_dict() == {"mae": {"a": 1, "b": 1.5}, "bias": {"a": 1, "b": -1.5}}


def test_gaps_no_rows_and_wrong_arguments():
    assert score([1, None, 3], [2, 2, 4], metric="mae") == 1
    assert np.isnan(score(np.empty(0), np.empty(0)))
    with pytest.raises(ValueError, match="predicted has length 2"):
        score([1, 2, 3], [1, 2])
    assert score([[1], [2]], [[1], [4]], metric="mae") == 1
    with pytest.raises(ValueError, match="it has 2 columns"):
        score([[1, 2], [3, 4]], [[1, 2], [3, 5]])
    with pytest.raises(TypeError, match=r"df\.fit\.score"):
        score("y", "p")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("r2", "r2"),
        ("RMSE", "neg_root_mean_squared_error"),
        ("neg_median_absolute_error", "neg_median_absolute_error"),
        (metrics.tweedie(2), "neg_mean_gamma_deviance"),
    ],
)
@pytest.mark.parametrize("convert", [pd.DataFrame.copy, np.asarray])
def test_a_pickled_scorer_of_a_regression(sales, ours, theirs, convert):
    scorings = pickle.loads(pickle.dumps(scorer(ours))), theirs
    X = convert(sales[["p", "q"]])
    assert_allclose(*(cross_val_score(Ridge(), X, sales["y"], scoring=one) for one in scorings))


@pytest.mark.parametrize(
    ("model", "ours", "theirs"),
    [
        (LogisticRegression(), "log_loss", "neg_log_loss"),
        (GaussianNB(), "brier", "neg_brier_score"),
        (GaussianNB(), "auc", "roc_auc"),
        (LinearSVC(), "auc", "roc_auc"),
    ],
)
def test_a_classifier_is_scored_by_its_probabilities(sales, model, ours, theirs):
    X, is_high = sales[["q"]], sales["y"] > sales["y"].median()
    labels = np.where(is_high, "yes", "no")
    got = cross_val_score(model, X, labels, scoring=scorer(ours), cv=FOLDS)
    assert_allclose(got, cross_val_score(model, X, is_high, scoring=theirs, cv=FOLDS))


def test_over_and_weights_follow_the_folds(sales):
    sales = sales.sample(frac=1, random_state=0)
    X, y, want = sales[["p", "store"]], sales["y"], []
    for train, test in FOLDS.split(X):
        predicted = Ridge().fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test])
        stores = sales.iloc[test].assign(p=predicted).groupby("store")
        errors = [mean_absolute_error(s["y"], s["p"], sample_weight=s["w"]) for _, s in stores]
        want.append(-np.mean(errors))
    scoring = scorer("mae", over="store", weights=sales["w"].sort_index())
    assert_allclose(cross_val_score(Ridge(), X, y, scoring=scoring, cv=FOLDS), want)
    with pytest.raises(TypeError, match="X to be a pandas DataFrame"):
        scoring(Ridge().fit(X.to_numpy(), y), X.to_numpy(), y)


def test_a_search_passes_its_sample_weight_on(sales):
    scoring = {"ours": scorer("mae"), "theirs": "neg_mean_absolute_error"}
    search = GridSearchCV(Ridge(), {"alpha": [1e5, 1]}, scoring=scoring, refit="ours", cv=2)
    results = search.fit(sales[["p"]], sales["y"], sample_weight=sales["w"]).cv_results_
    assert_allclose(results["mean_test_ours"], results["mean_test_theirs"])
    assert search.best_params_ == {"alpha": 1}


class Given:
    def predict(self, X):
        return X["p"]


def test_a_bias_to_either_side_is_worse_and_a_gap_raises():
    for p in ([3, 4], [-1, 0]):
        assert scorer("bias")(Given(), pd.DataFrame({"p": p}), [1, 2]) == -2
    X = pd.DataFrame({"p": [2, np.nan]})
    with pytest.raises(ValueError, match="missing value"):
        scorer("mae")(Given(), X, [1, 2])
    assert scorer("mae", missing="common")(Given(), X, [1, 2]) == -1


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("actual_sum", {}, "describes a column"),
        ("neg_r2", {}, "no metric 'neg_r2'"),
        (["mae", "rmse"], {}, "one metric"),
        ("r2_baseline", {}, "needs baseline"),
        ("wis", {}, "quantiles"),
        ("mae", {"by": "store"}, "Did you mean 'over'"),
        ("mae", {"weights": np.ones(3)}, "follow the folds"),
    ],
)
def test_a_wrong_scorer_raises_before_the_search(metric, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        scorer(metric, **options)
