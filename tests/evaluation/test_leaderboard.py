"""Leaderboards, against a slow loop over the pairs."""

import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings, strategies as st

import overlapstats as ovs

MODELS = list("abcd")
OPTIONS = {"horizon": 2, "entity": "asset"}


def make(seed, holes=0.2, steps=60):
    rng = np.random.default_rng(seed)
    date, asset = np.mgrid[:steps, :8].reshape(2, -1)
    y = rng.normal(size=len(date)) * (1 + date / 20)
    table = pd.DataFrame({"date": date, "asset": asset, "y": y, "w": rng.uniform(1, 2, len(date))})
    for number, name in enumerate(MODELS):
        prediction = (0.6 - 0.15 * number) * y + rng.normal(size=len(date))
        is_absent = (rng.random(len(date)) < holes) | (date < 30 * holes * number)
        table[name] = np.where(is_absent, np.nan, prediction)
    return table


SCORES = {
    "mae": lambda rows, name: np.average((rows.y - rows[name]).abs(), weights=rows.w),
    "rmse": lambda rows, name: np.average((rows.y - rows[name]) ** 2, weights=rows.w) ** 0.5,
    "wape": lambda rows, name: (rows.y - rows[name]).abs() @ rows.w / (rows.y.abs() @ rows.w),
    "hit_rate": lambda rows, name: np.average(rows.y * rows[name] > 0, weights=rows.w),
    "geometric": lambda rows, name: np.exp(np.average(np.log((rows.y - rows[name]).abs()), weights=rows.w)),
}


def slow_skills(table, kind):
    gaps = pd.DataFrame(0.0, MODELS, MODELS)
    for model, other in itertools.permutations(MODELS, 2):
        own, theirs = (SCORES[kind](table.dropna(subset=[model, other]), each) for each in (model, other))
        gaps.loc[model, other] = own - theirs if kind == "hit_rate" else np.log(own / theirs)
    skills = gaps.mean(axis=1) - gaps.mean(axis=1)["d"]
    return skills if kind == "hit_rate" else np.exp(skills)


def board_of(table, kind, **options):
    found = ovs.evaluate(
        table, metrics=kind.replace("geometric", "mae"), weights="w", baseline="d", **OPTIONS, **options
    )
    return found.leaderboard(average="geometric" if kind == "geometric" else "arithmetic").set_index("model")


@pytest.mark.parametrize("kind", SCORES)
@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.2]))
def test_skills_match_a_slow_loop(kind, seed, holes):
    table = make(seed, holes)
    board = board_of(table, kind)
    assert board["value"].to_dict() == pytest.approx(slow_skills(table, kind).to_dict())
    assert board["share"].to_dict() == pytest.approx(table[MODELS].notna().mean().to_dict())
    assert list(board["rank"]) == [1, 2, 3, 4]
    assert ((board["best_rank"] <= board["rank"]) & (board["rank"] <= board["worst_rank"])).all()


@pytest.mark.parametrize("kind", SCORES)
def test_a_skills_error_is_the_jackknifes(kind):
    table = make(0, steps=50)
    left_out = np.array([slow_skills(table[table.date != date], kind)["b"] for date in range(50)])
    row = board_of(table, kind, method=ovs.NeweyWest(lags=0, critical_values="normal")).loc["b"]
    assert (row["high"] - row["low"]) / 2 / 1.96 == pytest.approx(7 * left_out.std(), rel=0.06)


def test_win_rates_and_pairs_are_on_shared_rows():
    table = make(1)
    found = ovs.evaluate(table, metrics="mae", models=MODELS, **OPTIONS)
    errors = table[MODELS].sub(table.y, axis=0).abs()
    wins = [(errors["b"] - errors[other]).dropna().lt(0).mean() for other in "acd"]
    assert found.leaderboard().set_index("model")["win_rate"]["b"] == pytest.approx(np.mean(wins))
    pairs = found.pairs()
    labels = ovs.Labels(table.date, horizon=2)
    for row in pairs.itertuples():
        alone = ovs.compare(
            table.y, table[row.model], table[row.other], "mae", labels=labels, relative=True, nan_policy="omit"
        )
        assert (row.value, row.low, row.pvalue, row.n) == pytest.approx((alone.value, alone.low, alone.pvalue, alone.n))
    assert len(pairs) == 6
    assert list(pairs["adjusted_pvalue"]) == pytest.approx(list(ovs.adjust_pvalues(pairs["pvalue"])))


@given(st.integers(0, 10**6))
@example(96)
@settings(max_examples=15)
def test_complete_rows_give_the_plain_ratios_and_the_pairs_ranks(seed):
    found = ovs.evaluate(make(seed, holes=0), metrics="mae", models=MODELS, baseline="d", relative=True, **OPTIONS)
    board = found.leaderboard().set_index("model")
    plain = found.differences["mae"].to_frame().set_index("model")[["value", "low", "high"]]
    pd.testing.assert_frame_equal(board.loc[plain.index, plain.columns], plain, check_index_type=False)
    beaten = found.pairs().query("adjusted_pvalue <= 0.05")["model"].value_counts()
    worst = [4 - beaten.get(name, 0) for name in board.index]
    if (board["best_rank"] == 1).sum() == 1:  # no other model can be first
        worst[0] = 1
    assert list(board["worst_rank"]) == worst


@pytest.mark.parametrize("metric", ["mae", "rank_ic"])
def test_dask_and_the_command_line_agree(metric, tmp_path, command):
    table = make(2).drop(columns="w")
    expected = ovs.evaluate(table, metrics=metric, **OPTIONS)
    on_dask = ovs.evaluate(
        dd.from_pandas(table.sample(frac=1, random_state=0), 3, sort=False), metrics=metric, **OPTIONS
    )
    pd.testing.assert_frame_equal(on_dask.leaderboard(), expected.leaderboard())
    pd.testing.assert_frame_equal(on_dask.pairs(), expected.pairs())
    table.to_csv(tmp_path / "t.csv", index=False)
    printed = command(tmp_path / "t.csv", "--horizon=2", "--entity=asset", f"--metric={metric}", "--leaderboard")
    assert list(printed["high"]) == pytest.approx(list(expected.leaderboard()["high"]))


def test_skipping_hard_rows_gains_nothing_anywhere():
    table = make(3, holes=0).drop(columns="w")
    table["easy"] = table["c"].where(table.date < 20)
    table["brief"] = table["d"].where(table.date < 3)
    found = ovs.evaluate(table, metrics="mae", **OPTIONS)
    assert found.scores["mae"]["easy"].value < found.scores["mae"]["b"].value
    board = found.leaderboard().set_index("model")
    assert board.index[0] == found.winner().name == found.confidence_sets["mae"].included[0] == "a"
    assert board["rank"]["b"] < board["rank"]["easy"]
    assert np.isnan(board["low"]["brief"]) and list(board.loc["brief", ["best_rank", "worst_rank"]]) == [1, 6]
    assert "ntested: brief" in found.sentence()


def test_a_model_that_cannot_be_tested_is_not_among_those_that_pass():
    table = make(4, holes=0)
    limits = table[["date", "asset", "y"]].assign(sound=-3.0, brief=np.where(table.date < 3, 2.0, np.nan))
    sentence = ovs.evaluate(limits, metrics="coverage:90", **OPTIONS).sentence()
    assert "ntested: brief" in sentence and "2 models" not in sentence


def test_tasks_are_ranked_whatever_their_order(rng):
    losses = pd.DataFrame(rng.lognormal([0, 0.1, 1], 0.2, (40, 3)) * rng.lognormal(0, 3, (40, 1)), columns=list("abc"))
    options = {"y": None, "entity": "task", "over": "entity", "higher_is_better": False}
    first, second = (
        ovs.evaluate(losses.assign(task=tasks), **options).leaderboard(average="geometric")
        for tasks in (np.arange(40), rng.permutation(40))
    )
    pd.testing.assert_frame_equal(first, second)
    assert list(first["best_rank"])[2] == 3


@pytest.mark.parametrize(
    ("change", "options", "average", "match"),
    [
        (
            lambda t: t.assign(a=t.a.where(t.date < 20), b=t.b.where(t.date > 20)),
            {"models": ["a", "b"]},
            "arithmetic",
            "link b with a",
        ),
        (lambda t: t.assign(b=t.b.mask(t.index == 7, t.y)), {}, "geometric", "row 7 of column 'b'"),
        (lambda t: t, {"metrics": "bias"}, "arithmetic", "no better side"),
        (lambda t: t, {"metrics": "pearson"}, "geometric", "a loss for each row"),
        (lambda t: t.join(pd.DataFrame(0.5, t.index, range(1000)).add_prefix("m")), {}, "arithmetic", "1,000 models"),
    ],
)
def test_what_cannot_be_ranked_is_refused(change, options, average, match):
    with pytest.raises(ValueError, match=match):
        ovs.evaluate(change(make(5, holes=0).drop(columns="w")), **OPTIONS | options).leaderboard(average=average)


def tied(rng, steps, models):
    return pd.DataFrame(rng.normal(size=(steps, len(models))), columns=list(models)).assign(date=range(steps), y=0.0)


@pytest.mark.parametrize("shared", [1, 3, 6, 12])
@pytest.mark.parametrize("how", ["a brief third model", "a short handover"])
def test_a_short_match_tells_no_tied_models_apart(rng, shared, how):
    errors = 0
    for _ in range(40):
        table = tied(rng, 300, "abc")
        table.loc[shared:, "c"] = np.nan
        if how == "a short handover":
            table = table.assign(a=table.a.where(table.date < 150 + shared), b=table.b.where(table.date >= 150))
            table = table.drop(columns="c")
        errors += (ovs.evaluate(table, horizon=1).leaderboard()["best_rank"] > 1).any()
    assert errors <= 5


def test_one_huge_or_zero_loss_leaves_the_other_ranks(rng):
    table = tied(rng, 200, "abc") * [3, 1, 2, 1, 1]
    huge = ovs.evaluate(table.assign(wild=np.r_[1e12, table.a[1:]]), horizon=1).leaderboard()
    assert list(huge["rank"]) == [1, 2, 3, 4] and list(huge["model"][:3]) == list("bca")
    lucky = ovs.evaluate(table.assign(lucky=table.y.where(table.date == 0)), horizon=1, metrics=["mae", "rmse"])
    for metric in ("mae", "rmse"):
        assert lucky.leaderboard(metric).set_index("model")["best_rank"]["a"] >= 3


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0, 100]))
def test_the_verdict_the_set_the_ranks_and_the_winner_tell_one_story(seed, late):
    table = tied(np.random.default_rng(seed), 150, "abcd") * [0.8, 0.88, 1, 1, 1, 1]
    table.loc[: late - 1, "a"] = np.nan
    alone, against = (ovs.evaluate(table, horizon=1, baseline=each) for each in (None, "d"))
    board = alone.leaderboard()
    assert set(board["model"][board["best_rank"] == 1]) == set(alone.confidence_sets["mse"].included)
    best = against.winner()
    assert (best.pvalue <= 0.05) == (against.decide(best.name) != "undecided")
    assert not late or against.sentence().startswith(f"{best.name}'s")


def test_a_dask_result_prints_without_its_files(tmp_path):
    make(6).to_csv(tmp_path / "t.csv", index=False)
    found = ovs.evaluate(dd.read_csv(tmp_path / "t.csv"), baseline="d", models=MODELS, **OPTIONS)
    (tmp_path / "t.csv").unlink()
    assert str(found) == str(ovs.evaluate(make(6), baseline="d", models=MODELS, **OPTIONS))
