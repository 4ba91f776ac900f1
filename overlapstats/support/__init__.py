"""What every layer needs: checking and reading arguments, and writing text and files."""
