"""When each node runs, and where its results lie."""
