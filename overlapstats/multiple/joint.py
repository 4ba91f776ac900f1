import numpy as np

from overlapstats.multiple.adjust import adjust_pvalues


def joint_pvalues(estimates):
    return adjust_pvalues(np.concatenate([each.entries.pvalue for each in estimates]))


def thresholds(raw, adjusted, alpha):
    return alpha * raw / adjusted
