"""Monte Carlo studies and benchmarks of overlapstats, through its public names only."""
