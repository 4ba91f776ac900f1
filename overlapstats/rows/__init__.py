"""Pairing and checking inputs: arrays, frames of dates by assets, tables of quantiles, and history for scales."""
