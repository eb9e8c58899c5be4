"""Python runs this as it starts, in a subprocess of a block. See subprocesses.py."""

import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
_this = sys.modules.pop("sitecustomize")
with suppress(ImportError):
    import_module("sitecustomize")  # The interpreter's own, which this one hid.
sys.modules.setdefault("sitecustomize", _this)

# In an environment without judgetape, the proxy settings do the job.
with suppress(ImportError):
    import_module("judgetape.testing.intercept.offline").stay_offline_with_parent()
