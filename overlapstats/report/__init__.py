"""Plots, tables and HTML pages, from results alone. Matplotlib and Jinja2 load on first use."""

from overlapstats.report import plots

__all__ = ["plots"]
