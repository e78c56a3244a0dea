"""From the trace of a call to the part of it that this rank runs."""
