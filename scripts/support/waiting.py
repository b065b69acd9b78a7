"""Waits for work that happens outside the script's own process."""

import os
import time
from collections.abc import Callable

TIMEOUT_SECONDS = 120
# Cairn's caches may distrust a file's modification time for up to two seconds after a write.
SETTLING_SECONDS = 3


def wait_until(description: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {description}"
        time.sleep(0.1)


def let_files_settle() -> None:
    """Waits until newly written files are on disk and old enough for Cairn to cache."""
    os.sync()
    time.sleep(SETTLING_SECONDS)
