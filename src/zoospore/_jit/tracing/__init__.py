"""Records torch operators at the dispatcher, below the tape, as IR."""
