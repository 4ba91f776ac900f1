"""Pages and plots, from estimates and plain frames."""
