import re
import runpy
from pathlib import Path

import pytest
from helpers import ROOT

SLOWER = [pytest.param(page, marks=pytest.mark.slow) for page in ("map-tensors", "rewrite")]


@pytest.mark.parametrize("page", ["custom-operators", "debugging", "profiling", *SLOWER])
def test_the_examples_run(page, context_mode):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)
    assert blocks
    # The alias would outlast this test.
    Path("page.py").write_text("\n".join(blocks).replace(" mindspore", " zoospore"))
    runpy.run_path("page.py")
