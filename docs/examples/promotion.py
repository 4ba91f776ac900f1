"""Promote the challenger or keep the champion, and write one page for a manager: weekly forecasts of CO2."""

from statsmodels.datasets import co2

import overlapstats as ovs

level = co2.load_pandas().data["co2"].interpolate()
season = level.diff(4).shift(48)  # the change over the same four weeks, a year ago
table = level.shift(-4).to_frame("y").assign(champion=level, challenger=level + season).dropna()

found = ovs.evaluate(table, horizon=4, metrics="mae", baseline="champion", relative=True)
print(found.sentence())
print("promote" if found.decide("challenger", margin=0.02) in ("better", "no worse") else "keep the champion")
found.report("promotion.html", title="Four-week CO2 forecasts")
