"""The `Estimate` that users get, with its words and its tables."""
