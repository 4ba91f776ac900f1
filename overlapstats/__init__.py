"""Honest standard errors, splits and multiple-testing audits for scores on overlapping labels."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Names load on first use, so that the command line's help need not wait for NumPy and pandas.
_MODULES = {
    "evaluation": "Evaluation evaluate",
    "labels": "Labels compounded_covariance effective_sample_size overlap_correlation overlap_covariance "
    "variance_of_mean",
    "ledger": "Family Ledger",
    "metrics": "Metric",
    "multiple": "adjust_pvalues confidence_set deflated_sharpe monitor overfitting_probability step_down winner",
    "inference": "Estimate compare fold_mean from_statsmodels mean regress score sensitivity sharpe",
    "splits": "CombinatorialPurgedKFold PurgedKFold WalkForward "
    "audit_split audit_splitter check_lookahead cross_predict",
    "variance": "Analytic BlockBootstrap Calibrated HansenHodrick Independent Kernel NeweyWest",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()} | {"plots": "report.plots"}

if TYPE_CHECKING:
    from overlapstats.evaluation import Evaluation as Evaluation, evaluate as evaluate
    from overlapstats.inference import (
        Estimate as Estimate,
        compare as compare,
        fold_mean as fold_mean,
        from_statsmodels as from_statsmodels,
        mean as mean,
        regress as regress,
        score as score,
        sharpe as sharpe,
    )
    from overlapstats.inference.sensitivity import sensitivity as sensitivity
    from overlapstats.labels import (
        Labels as Labels,
        compounded_covariance as compounded_covariance,
        effective_sample_size as effective_sample_size,
        overlap_correlation as overlap_correlation,
        overlap_covariance as overlap_covariance,
        variance_of_mean as variance_of_mean,
    )
    from overlapstats.ledger import Family as Family, Ledger as Ledger
    from overlapstats.metrics import Metric as Metric
    from overlapstats.multiple import (
        adjust_pvalues as adjust_pvalues,
        deflated_sharpe as deflated_sharpe,
        overfitting_probability as overfitting_probability,
    )
    from overlapstats.multiple.confidence_set import confidence_set as confidence_set
    from overlapstats.multiple.monitor import monitor as monitor
    from overlapstats.multiple.step_down import step_down as step_down
    from overlapstats.multiple.winner import winner as winner
    from overlapstats.report import plots as plots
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
        globals()[name] = value = module if name == "plots" else getattr(module, name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
