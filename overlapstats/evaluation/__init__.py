"""From a table of predictions, in memory or on a cluster, to an evaluation, its printout and its report."""
