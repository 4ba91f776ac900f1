"""Splits that do not leak, audits of anyone's splits, and out-of-sample predictions."""

from overlapstats.splits.audit import SplitAudit, SplitterAudit, audit_split, audit_splitter
from overlapstats.splits.kfold import CombinatorialPurgedKFold, PurgedKFold
from overlapstats.splits.lookahead import LookaheadCheck, check_lookahead
from overlapstats.splits.predict import Predictions, cross_predict
from overlapstats.splits.walk_forward import WalkForward

__all__ = [
    "CombinatorialPurgedKFold",
    "LookaheadCheck",
    "Predictions",
    "PurgedKFold",
    "SplitAudit",
    "SplitterAudit",
    "WalkForward",
    "audit_split",
    "audit_splitter",
    "check_lookahead",
    "cross_predict",
]
