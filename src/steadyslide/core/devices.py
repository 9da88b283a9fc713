"""Saying why a GPU is unused."""

import logging
import os
import shutil
import subprocess
from functools import cache

logger = logging.getLogger(__name__)


@cache
def warn_of_unused_gpu(cause: str) -> None:
    """Call this when work goes to the CPU. It warns once, and only where there is a GPU."""
    if not (driver := shutil.which("nvidia-smi")):
        return
    query = [driver, "--query-gpu=name", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode == 0 and (names := done.stdout.splitlines()):
        if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
            cause = "CUDA_VISIBLE_DEVICES hides it."
        logger.warning("The GPU (%s) is not used: %s", names[0], cause)
