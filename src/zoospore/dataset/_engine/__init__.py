"""How a pipeline runs. `step.py` has the idea."""
