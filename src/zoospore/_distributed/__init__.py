"""Several processes: who they are, how they are grouped, and what travels between them."""
