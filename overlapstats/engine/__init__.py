"""From rows to figures: sums per step, then an influence series, then a variance method."""
