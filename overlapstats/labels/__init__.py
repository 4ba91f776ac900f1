"""When each label starts and ends, and how far labels overlap."""

from overlapstats.labels.labels import Labels

__all__ = ["Labels"]
