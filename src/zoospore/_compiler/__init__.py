"""The graph compiler: rewrite, trace, optimise, generate code, run."""
