"""What each operator means, written once, by family."""
