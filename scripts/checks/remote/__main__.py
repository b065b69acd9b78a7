"""Checks `--remote` against a real Temporal server, real workers and a bare git remote.

Needs a build with the feature `temporal`, and `temporal` on PATH. Arguments choose checks by name.
"""

import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from scripts.checks.remote import connecting, faults, running
from scripts.support.network import enable_loopback

# The checks mostly wait for time-outs, so several run at once.
AT_ONCE = 3


def run(check: Callable[[], str]) -> bool:
    try:
        print(f"ok      {check.__name__}: {check()}", flush=True)
    except Exception:
        print(f"FAILED  {check.__name__}: {traceback.format_exc()}", flush=True)
        return False
    return True


def main() -> int:
    enable_loopback()
    checks = [*faults.CHECKS, *connecting.CHECKS, *running.CHECKS]
    chosen = [it for it in checks if it.__name__ in sys.argv[1:] or len(sys.argv) == 1]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        passed = sum(pool.map(run, chosen))
    print(f"remote: {passed} passed, {len(chosen) - passed} failed")
    return 0 if chosen and passed == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
