"""Python runs this in each process that a test starts, unless the test is marked `draws`."""

import sys
from types import SimpleNamespace

if any(word.endswith(("sac-train", "sac_cli.cli.job")) for word in sys.orig_argv[:4]):
    sys.modules["sac_cli.reports.plots"] = SimpleNamespace(draw_run=lambda _: None)
