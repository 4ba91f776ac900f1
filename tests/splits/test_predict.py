import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import overlapstats as ovs


def test_skill_found_in_noise():
    rng = np.random.default_rng(2)
    returns = rng.normal(0, 0.01, 1520)
    y = np.convolve(returns[1:], np.ones(20), "valid")
    X = np.transpose([np.convolve(rng.standard_normal(1560), np.ones(60) / 60, "valid")[:1500] for _ in range(3)])
    shuffled = [(np.setdiff1d(range(1500), test), test) for test in np.split(rng.permutation(1500), 5)]
    labels = ovs.Labels(range(1500), horizon=20, closed="both")

    def correlation(cv, **options):
        found = ovs.cross_predict(KNeighborsRegressor(5), X, y, cv, labels=labels, **options)
        return round(ovs.score(found["y"], found["prediction"], "pearson", labels=found.labels).value, 3)

    assert (correlation(shuffled, allow_leaks=True), correlation(ovs.WalkForward(5, labels=labels))) == (0.580, -0.177)
    with pytest.raises(ValueError, match="LEAK in 5 of 5"):
        correlation(shuffled)


def test_the_table_matches_fits_by_hand(panel):
    panel = panel.sample(frac=1, random_state=0)
    X, cv = panel[["good"]], ovs.WalkForward(3, labels=ovs.Labels(panel.date, horizon=5, entity=panel.asset))
    found = ovs.cross_predict({"ridge": Ridge()}, X, panel.y[::-1], cv, n_jobs=2, progress=True)
    assert list(found.table) == ["time", "end", "entity", "fold", "y", "ridge", "train_mean"]
    for fold, (train, test) in enumerate(cv.split(X)):
        rows = found.table.loc[X.index[test]]
        assert rows["ridge"].to_numpy() == pytest.approx(
            Ridge().fit(X.iloc[train], panel.y.iloc[train]).predict(X.iloc[test])
        )
        assert rows["train_mean"].to_numpy() == pytest.approx(panel.y.iloc[train].mean())
        assert (rows["fold"] == fold).all() and (rows["end"] == panel.end.iloc[test]).all()
    direct = ovs.compare(found["y"], found["ridge"], found["train_mean"], "mse", labels=found.labels)
    assert ovs.evaluate(found, baseline="train_mean").differences["mse"].low[0] == pytest.approx(direct.low)


def test_nested_selection_stays_inside_the_training_rows(panel):
    labels, model = ovs.Labels(panel.date, horizon=5), make_pipeline(StandardScaler(), Ridge())
    found = ovs.cross_predict(
        model, panel[["good"]], panel.y, ovs.WalkForward(2, labels=labels), param_grid={"ridge__alpha": [1e6, 1]}
    )
    assert list(found.fits["params"]) == [{"ridge__alpha": 1}] * 2
    for fit in found.fits.itertuples():
        assert len(fit.inner) == 3
        assert all({*train, *test} <= set(fit.train) for train, test in fit.inner)
        assert ovs.audit_splitter(labels, fit.inner, forward=True).passed


def test_paths_are_not_extra_observations(panel):
    cv = ovs.CombinatorialPurgedKFold(labels=ovs.Labels(panel.date, horizon=5))
    found = ovs.cross_predict(Ridge(), panel[["good"]], panel.y, cv)
    assert [len(each) for each in (found.table, *found.paths)] == [900] * 6
    assert found["prediction"].to_numpy() == pytest.approx(
        np.mean([path["prediction"] for path in found.paths], axis=0)
    )


def test_probabilities_and_failures(panel):
    cv = ovs.WalkForward(2, labels=ovs.Labels(panel.date, horizon=5))
    found = ovs.cross_predict(LogisticRegression(), panel[["good"]], panel.y > 0, cv)
    assert found["prediction"].between(0, 1, inclusive="neither").all()
    with pytest.raises(ValueError, match="'ridge' failed in fold 1.*NaN"):
        ovs.cross_predict({"ridge": Ridge()}, panel[["good"]].mask(panel.fold == 2, axis=0), panel.y, cv)


@pytest.mark.parametrize("index", [None, "date", ["date", "asset"]])
def test_outcomes_in_another_order_than_the_labels_are_refused(panel, index):
    cv, X = ovs.WalkForward(3, labels=ovs.Labels(panel.date, horizon=5)), panel[["good"]].to_numpy()
    rows = panel if index is None else panel.set_index(index)
    assert len(ovs.cross_predict(Ridge(), X, rows.y, cv).table) == 666
    with pytest.raises(ValueError, match="another order"):
        ovs.cross_predict(Ridge(), X, rows.sort_values(["asset", "date"]).y, cv)
    with pytest.raises(ValueError, match="another order"):
        next(cv.split(X, rows.y[::-1]))


def test_unresolved_labels_leave_probabilities_as_they_are(rng):
    X, unresolved = rng.normal(size=(300, 1)), np.where(np.arange(300) < 295, 0, np.nan)
    labels = ovs.Labels(range(300), end=np.arange(300) + 5 + unresolved, nan_policy="omit")
    found = ovs.cross_predict(LogisticRegression(), X, (X[:, 0] > 0) + unresolved, ovs.WalkForward(3, labels=labels))
    assert found["prediction"].nunique() == len(found.table)


def test_the_tables_labels_follow_its_rows(panel):
    cv = ovs.WalkForward(3, labels=ovs.Labels(panel.set_index("date").index, horizon=5))
    found = ovs.cross_predict(Ridge(), panel[["good"]].to_numpy(), panel.y.to_numpy(), cv)
    tables = found.table, found.table.sample(frac=1, random_state=0)
    first, second = (ovs.score(each.y, each.prediction, "mse", labels=found.labels).high for each in tables)
    assert first == pytest.approx(second)


@pytest.mark.parametrize("names", [[-1, 0, 1], [3, 10, 500], ["down", "flat", "up"]])
@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("count", [2, 3])
def test_classes_score_the_same_by_any_name_and_are_never_averaged(panel, names, model, count):
    codes = np.digitize(panel.y, [-1.5, 0][: count - 1])
    cv = ovs.CombinatorialPurgedKFold(4, labels=ovs.Labels(panel.date, horizon=5))
    plain, named = (ovs.cross_predict(model, panel[["good"]], y, cv) for y in (codes, np.take(names, codes)))
    first, second = (ovs.evaluate(each, metrics="accuracy").to_frame()["value"] for each in (plain, named))
    assert list(first) == pytest.approx(list(second))
    assert first[1] == pytest.approx(np.bincount(codes).max() / 900)  # the baseline guesses the commonest class
    if count == 3 or not hasattr(model, "predict_proba"):
        assert set(named["prediction"]) <= set(named["y"])
