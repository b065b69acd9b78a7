"""Runs a list of checks and prints one line for each."""

from collections.abc import Callable, Sequence

from scripts.support.project import Project

# A check returns a summary of what it verified, or raises if it fails.
Check = Callable[[Project], str]


def run_checks(project: Project, checks: Sequence[Check]) -> int:
    """Runs every check, even after a failure, and returns the exit status for the script."""
    failed = 0
    for check in checks:
        try:
            print(f"ok      {check.__name__}: {check(project)}", flush=True)
        except (AssertionError, RuntimeError) as error:
            print(f"FAILED  {check.__name__}: {error}", flush=True)
            failed += 1
    print(f"interop: {len(checks) - failed} passed, {failed} failed")
    return 1 if failed else 0
