"""Honest standard errors, splits and multiple-testing audits for scores on overlapping labels."""

import importlib
from typing import TYPE_CHECKING

from overlapstats.support.version import __version__ as __version__

# Names load on first use, so that the command line's help need not wait for NumPy and pandas.
_MODULES = {
    "estimates.estimate": "Estimate",
    "evaluation.api": "evaluate",
    "evaluation.result": "Evaluation",
    "joint.adjust": "adjust_pvalues",
    "labels": "Labels",
    "labels.closed_forms": "compounded_covariance effective_sample_size overlap_correlation "
    "overlap_covariance variance_of_mean",
    "ledger": "Family Ledger",
    "metrics": "Metric",
    "multiple.confidence_set": "confidence_set",
    "multiple.monitor": "monitor",
    "multiple.overfitting": "deflated_sharpe overfitting_probability",
    "multiple.step_down": "step_down",
    "multiple.winner": "winner",
    "plots": "plots",
    "scoring.fitted": "from_statsmodels",
    "scoring.folds": "fold_mean",
    "scoring.regression": "regress",
    "scoring.returns": "sharpe",
    "scoring.scores": "compare mean score",
    "scoring.sensitivity": "sensitivity",
    "splits": "CombinatorialPurgedKFold PurgedKFold WalkForward audit_split "
    "audit_splitter check_lookahead cross_predict",
    "variance": "Analytic BlockBootstrap Calibrated HansenHodrick Independent Kernel NeweyWest",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

if TYPE_CHECKING:
    from overlapstats import plots as plots
    from overlapstats.estimates.estimate import Estimate as Estimate
    from overlapstats.evaluation.api import evaluate as evaluate
    from overlapstats.evaluation.result import Evaluation as Evaluation
    from overlapstats.joint.adjust import adjust_pvalues as adjust_pvalues
    from overlapstats.labels import Labels as Labels
    from overlapstats.labels.closed_forms import (
        compounded_covariance as compounded_covariance,
        effective_sample_size as effective_sample_size,
        overlap_correlation as overlap_correlation,
        overlap_covariance as overlap_covariance,
        variance_of_mean as variance_of_mean,
    )
    from overlapstats.ledger import Family as Family, Ledger as Ledger
    from overlapstats.metrics import Metric as Metric
    from overlapstats.multiple.confidence_set import confidence_set as confidence_set
    from overlapstats.multiple.monitor import monitor as monitor
    from overlapstats.multiple.overfitting import (
        deflated_sharpe as deflated_sharpe,
        overfitting_probability as overfitting_probability,
    )
    from overlapstats.multiple.step_down import step_down as step_down
    from overlapstats.multiple.winner import winner as winner
    from overlapstats.scoring.fitted import from_statsmodels as from_statsmodels
    from overlapstats.scoring.folds import fold_mean as fold_mean
    from overlapstats.scoring.regression import regress as regress
    from overlapstats.scoring.returns import sharpe as sharpe
    from overlapstats.scoring.scores import compare as compare, mean as mean, score as score
    from overlapstats.scoring.sensitivity import sensitivity as sensitivity
    from overlapstats.splits import (
        CombinatorialPurgedKFold as CombinatorialPurgedKFold,
        PurgedKFold as PurgedKFold,
        WalkForward as WalkForward,
        audit_split as audit_split,
        audit_splitter as audit_splitter,
        check_lookahead as check_lookahead,
        cross_predict as cross_predict,
    )
    from overlapstats.variance import (
        Analytic as Analytic,
        BlockBootstrap as BlockBootstrap,
        Calibrated as Calibrated,
        HansenHodrick as HansenHodrick,
        Independent as Independent,
        Kernel as Kernel,
        NeweyWest as NeweyWest,
    )
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'overlapstats' has no attribute {name!r}")
        module = importlib.import_module(f"overlapstats.{_HOMES[name]}")
        globals()[name] = module if name == "plots" else getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
