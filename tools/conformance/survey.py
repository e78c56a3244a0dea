"""Writes the public names and the examples of this Python's MindSpore: survey.py OUTPUT.json."""

import json
import sys
from pathlib import Path

from cases import build_case
from inventory import collect, resolve

if __name__ == "__main__":
    rows = collect()
    cases = [case for row in rows if (case := build_case(row, resolve(row.name)))]
    Path(sys.argv[1]).write_text(json.dumps({"rows": rows, "cases": cases}), encoding="utf-8")
