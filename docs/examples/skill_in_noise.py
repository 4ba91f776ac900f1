"""Shuffled folds find skill in pure noise. Its standard error is small: only the split audit reveals the leak.

The walk-forward score is a tail draw of this seed. Over many seeds it is centred on zero.
"""

import numpy as np
from sklearn.neighbors import KNeighborsRegressor

import overlapstats as ovs

rng = np.random.default_rng(2)
y = np.convolve(rng.normal(0, 0.01, 1520)[1:], np.ones(20), "valid")
X = np.transpose([np.convolve(rng.standard_normal(1560), np.ones(60) / 60, "valid")[:1500] for _ in range(3)])
shuffled = [(np.setdiff1d(range(1500), test), test) for test in np.split(rng.permutation(1500), 5)]

labels = ovs.Labels(range(1500), horizon=20, closed="both")
for cv in (shuffled, ovs.WalkForward(5, labels=labels)):
    found = ovs.cross_predict(KNeighborsRegressor(5), X, y, cv, labels=labels, allow_leaks=True)
    print(ovs.score(found["y"], found["prediction"], "pearson", labels=found.labels))
    print(ovs.audit_splitter(labels, cv), end="\n\n")
