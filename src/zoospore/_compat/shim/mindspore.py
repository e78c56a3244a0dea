"""What a child process finds for `import mindspore` after its parent called `zoospore.install()`."""

import importlib
import importlib.util
import os
import sys

if importlib.util.find_spec("zoospore"):
    importlib.import_module("zoospore").install()
else:
    # Another Python, which has no zoospore, gets its own MindSpore.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    del sys.modules[__name__]
    importlib.import_module(__name__)
