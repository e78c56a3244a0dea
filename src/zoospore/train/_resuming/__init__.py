"""What a checkpoint notes beside the Parameters, so that a run goes on as if it had never stopped."""
