import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import given, reject, strategies as st
from sklearn.linear_model import LassoCV, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score, cross_validate

import overlapstats as ovs


def folds(cv, X=None, groups=None):
    return [(list(train), list(test)) for train, test in cv.split(X, groups=groups)]


def test_worked_examples():
    found = folds(ovs.WalkForward(min_train_size=10, test_size=5, stride=5, horizon=3), groups=range(30))
    assert (len(found), found[0]) == (4, (list(range(8)), list(range(10, 15))))
    days = pd.DataFrame(index=pd.bdate_range("2024-01-01", periods=10))
    assert folds(ovs.WalkForward(1, test_size=5, horizon=2), days) == [([0, 1, 2, 3], [5, 6, 7, 8, 9])]
    dates = [1, 1, 1, 2, 2, 3, 3, 3, 4]
    assert [test for _, test in folds(ovs.PurgedKFold(3, horizon=1), groups=dates)] == [[0, 1, 2, 3, 4], [5, 6, 7], [8]]


@pytest.mark.parametrize("options", [{}, {"test_size": 7}, {"max_train_size": 11}])
def test_default_blocks_are_scikit_learns(options):
    assert folds(ovs.WalkForward(4, horizon=1, **options), groups=range(53)) == folds(
        TimeSeriesSplit(4, **options), range(53)
    )


def test_elapsed_windows_and_delays():
    days = pd.date_range("2021-01-01", "2021-06-30")
    labels = ovs.Labels(days, horizon=2, available=pd.Timedelta(days=3))
    cv = ovs.WalkForward(max_train_size=pd.DateOffset(months=2), test_size=pd.DateOffset(months=1), labels=labels)
    found = [[str(days[rows[i]].date())[5:] for rows in fold for i in (0, -1)] for fold in cv.split()]
    assert (found[0], found[-1]) == (["01-01", "02-24", "03-01", "03-31"], ["04-01", "05-27", "06-01", "06-30"])
    assert cv.get_n_splits() == len(found) == 4


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 6)), max_size=60), st.integers(0, 4), st.randoms())
def test_splitters_keep_exactly_what_the_audit_keeps(rows, embargo, random):
    rows = rows + [(start, 1) for start in range(0, 100, 3)]
    random.shuffle(rows)
    start, length = np.array(rows).T
    labels = ovs.Labels(start, end=start + length)
    for cv in (
        ovs.PurgedKFold(4, embargo=embargo, labels=labels),
        ovs.CombinatorialPurgedKFold(embargo=embargo, labels=labels),
    ):
        for train, test in cv.split():
            others = np.setdiff1d(range(len(rows)), test)
            assert not set(start[others]) & set(start[test])
            assert list(train) == list(ovs.audit_split(labels, others, test, embargo=embargo).kept)
    for train, test in ovs.WalkForward(3, labels=labels).split():
        assert list(train) == list(np.flatnonzero(start + length <= start[test].min()))


def test_each_path_tests_every_group_once():
    cv = ovs.CombinatorialPurgedKFold(6, 2, horizon=1)
    tests = [test for _, test in folds(cv, groups=range(6))]
    assert cv.paths().shape == (5, 6)
    assert all(group in tests[fold] for path in cv.paths() for group, fold in enumerate(path))
    assert all(len(set(column)) == 5 for column in cv.paths().T)


@pytest.mark.parametrize("routing", [False, True])
def test_nested_search_with_barrier_labels(rng, routing):
    start = pd.Series(np.arange(300))
    labels = ovs.Labels(start, end=start + rng.integers(1, 15, 300))
    X, y = pd.DataFrame({"row": start * 1.0}), start * 1.0
    checked = []

    def scorer(model, rows, _):
        checked.append(ovs.audit_split(labels, model.rows_, rows[:, 0].astype(int) if routing else rows.index).passed)
        return 0.0

    class Remember(Ridge):
        def fit(self, X, y):
            self.rows_ = np.asarray(y, int)
            return super().fit(X, y)

    search = GridSearchCV(
        Remember(), {"alpha": [1, 2]}, cv=ovs.PurgedKFold(3, labels=labels), scoring=scorer, error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        data, params = (X.to_numpy(), {"groups": np.arange(300)}) if routing else (X, {})
        cross_validate(
            search, data, y, cv=ovs.PurgedKFold(3, labels=labels), scoring="r2", params=params, error_score="raise"
        )
    assert checked == [True] * 18


def test_optuna(panel):
    cv, X = ovs.WalkForward(3, horizon=5), panel.set_index("date")[["good"]]
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.GridSampler({"alpha": [1.0, 1e6]}))
    study.optimize(
        lambda t: cross_val_score(Ridge(t.suggest_float("alpha", 1, 1e6)), X, panel.y, cv=cv).mean(), n_trials=2
    )
    assert study.best_params == {"alpha": 1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: folds(ovs.WalkForward(horizon=2), np.zeros(50)), "needs each row's time"),
        (lambda: folds(ovs.WalkForward(horizon=20), groups=range(50)), "Fold 0 has no training rows.*8 of 50"),
        (
            lambda: folds(ovs.WalkForward(9, test_size=10, horizon=1), groups=range(50)),
            "needs 9 folds, but 4 fit in 50",
        ),
        (lambda: folds(ovs.PurgedKFold(9, horizon=1), groups=range(5)), "5 steps into 9"),
        (lambda: folds(ovs.PurgedKFold(labels=ovs.Labels(range(50), horizon=2)), np.zeros(40)), "50 rows.*40"),
        (
            lambda: folds(ovs.PurgedKFold(labels=ovs.Labels(range(50), horizon=2)), groups=[0, 1] * 25),
            "distinct row positions",
        ),
        (lambda: ovs.CombinatorialPurgedKFold(60, 30, horizon=1), "100,000 splits"),
        (lambda: ovs.PurgedKFold(), "exactly one"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_groups_never_hide_what_the_index_knows(panel):
    X = panel[(panel.asset != "A") | ~panel.index.isin(range(200, 500))].set_index(["date", "asset"])
    cv = ovs.WalkForward(horizon=5)
    for groups in (np.arange(len(X)), X.index.get_level_values("date")):
        assert folds(cv, X, groups) == folds(cv, X)
    assert ovs.audit_splitter(ovs.Labels(X.index, horizon=5), cv).passed


def test_a_subset_with_repeated_dates_is_found_by_position(panel):
    X = panel.set_index("date")
    cv = ovs.WalkForward(labels=ovs.Labels(X.index, horizon=5))
    assert folds(cv, X[:600], np.arange(600)) == folds(ovs.WalkForward(horizon=5), X[:600])


def test_labels_that_could_be_misread_are_refused():
    days = pd.bdate_range("2024-01-01", periods=100)
    with pytest.raises(ValueError, match="another order"):
        folds(ovs.WalkForward(labels=ovs.Labels(days.to_numpy(), horizon=2)), pd.DataFrame(index=days[::-1]))
    with pytest.raises(ValueError, match="positions, not times"):
        folds(ovs.WalkForward(labels=ovs.Labels(range(30, 130), horizon=2)), groups=range(30, 130))
    for digits in (days.strftime("%Y%m%d").astype(int), days.as_unit("ns").asi8):
        with pytest.raises(ValueError, match="embargo=5 counts integer steps"):
            folds(ovs.PurgedKFold(embargo=5, labels=ovs.Labels(digits[:-2], end=digits[2:])))
    with pytest.raises(ValueError, match="contradicts"):
        ovs.cross_predict(Ridge(), pd.DataFrame({"x": 1.0}, days), range(100), ovs.WalkForward(horizon=9), horizon=1)


def test_a_third_index_level_does_not_hide_a_suspension(panel):
    rows = panel[(panel.asset != "B") | ~panel.index.isin(range(180, 700))].assign(sector="tech")
    labels, X = (
        ovs.Labels(rows.date.to_numpy(), horizon=5, entity=rows.asset.to_numpy()),
        rows.set_index(["date", "sector", "asset"]),
    )
    assert ovs.audit_splitter(labels, list(ovs.WalkForward(2, horizon=5).split(X))).passed


def test_labels_of_other_dates_are_refused():
    days = pd.bdate_range("2020-01-01", periods=100)
    cv = ovs.WalkForward(2, labels=ovs.Labels(days.repeat(3).to_numpy(), horizon=5))
    assert len(list(cv.split(pd.Series(0, days.shift(5).repeat(3))))) == 2
    assert len(list(cv.split(pd.Series(0, days.repeat(3) + pd.to_timedelta([9, 12, 15] * 100, "h"))))) == 2
    with pytest.raises(ValueError, match="other dates"):
        next(cv.split(pd.Series(0, days[:30].repeat(10))))


def test_an_embargo_counts_whole_days_at_any_time_of_day():
    days = pd.bdate_range("2020-01-01", periods=30)
    labels = ovs.Labels(days[:15] + pd.Timedelta("16h"), horizon=2, calendar=days)
    assert list(ovs.audit_split(labels, range(6, 15), [3, 4, 5], embargo=2).embargoed) == [7, 8]
    assert list(list(ovs.PurgedKFold(5, embargo=2, labels=labels).split())[1][0]) == [0, 1, *range(9, 15)]


def test_a_closed_end_on_the_last_step_is_not_rounded_down():
    days = pd.bdate_range("2020-01-01", periods=55)
    end = days[5:].to_list()
    end[43] = days[49]
    assert list(ovs.audit_split(ovs.Labels(days[:50], end=end, closed="both"), [43], [49]).purged) == [43]


@given(st.integers(5, 150), st.integers(1, 120), st.sampled_from([ovs.WalkForward, ovs.PurgedKFold]))
def test_inner_folds_never_leak_through_a_suspension(first, length, inner):
    days = pd.bdate_range("2020", periods=240)
    X = pd.DataFrame({"x": 0.0}, pd.MultiIndex.from_product([days, list("AB")]))
    X = X.drop([(day, "B") for day in days[first : first + length]][: 230 - first])
    labels = ovs.Labels(X.index, horizon=4)
    for outer, _ in ovs.WalkForward(3, horizon=4).split(X):
        try:
            folds = list(inner(3, horizon=4).split(X.iloc[outer]))
        except ValueError as error:
            assert "no training rows left" in str(error)  # a long suspension can purge them all
            reject()
        for train, test in folds:
            assert not len(ovs.audit_split(labels, outer[train], outer[test]).purged)


@pytest.mark.parametrize("carrier", ["renamed", "integers", "polars", "groups"])
def test_rows_sorted_after_their_labels_were_made_are_refused(panel, carrier):
    panel = panel.assign(date=panel.index // 6) if carrier == "integers" else panel
    cv = ovs.PurgedKFold(labels=ovs.Labels(panel.date, horizon=5))

    def split(rows):
        if carrier == "groups":
            return folds(cv, rows[["y"]], rows.date)
        rows = rows.rename(columns={"date": "day"}) if carrier == "renamed" else rows
        return folds(cv, pl.from_pandas(rows) if carrier == "polars" else rows)

    assert split(panel) == folds(cv)
    with pytest.raises(ValueError, match="another order"):
        split(panel.sort_values(["asset", "date"], ignore_index=True))


def test_an_estimator_that_strips_the_index_is_named_as_the_cause(panel):
    X, cv = panel.set_index("date")[["good"]], ovs.WalkForward(horizon=5)
    with pytest.raises(ValueError, match="LassoCV stripped its index"):
        LassoCV(cv=cv).fit(X, panel.y)
    assert LassoCV(cv=list(cv.split(X))).fit(X, panel.y).coef_[0] > 0


@pytest.mark.parametrize("names", [[0, 1], [5, "a"], [("a", 1), ("a", 2)], [0.5, 1.5]])
def test_features_may_have_any_names(names):
    days = pd.bdate_range("2020", periods=100)
    features = pd.DataFrame(np.ones((100, 2)), days, names)
    assert len(list(ovs.WalkForward(3, labels=ovs.Labels(days, horizon=2)).split(features))) == 3
