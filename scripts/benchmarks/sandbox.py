"""Measures what the sandbox adds to one of an agent's commands, on Django.

Needs a release build and `cargo build --workspace --examples`.
"""

import statistics
from itertools import pairwise

from scripts.support.project import CAIRN, DJANGO, Project, django_project
from scripts.support.scripted_model import call, model_config, serve_scripted_model

RUNS = 7
COMMANDS = 25
CACHES = (".cargo/registry", ".cargo/git", ".cache/pip", ".cache/uv", ".npm/_cacache", "go/pkg")


def milliseconds(django: Project, url: str, flags: tuple[str, ...], enabled: str) -> float:
    """Runs a session, and returns the median time from one of its commands to the next."""
    django.write_config(model_config(url) + f"sandbox.enabled = {enabled}\n")
    task = call("shell", command="date +%s%N") * COMMANDS
    session = django.cairn("agent", "--yes", *flags, task)["session_id"]
    events = django.cairn("sessions", "show", session)["events"]
    times = [int(event["text"]) for event in events if event["kind"] == "result"]
    assert len(times) == COMMANDS, events
    return statistics.median(later - earlier for earlier, later in pairwise(times)) / 1e6


def main() -> None:
    with django_project() as django, serve_scripted_model() as url:
        django.make_repository()
        (django.root / ".env").write_text("SECRET_KEY=made-up\n")
        for cache in CACHES:
            (django.home / cache).mkdir(parents=True)
        print(
            f"| A command, on Django {DJANGO} | With no sandbox | The sandbox adds |\n|---|---|---|"
        )
        try:
            for place, flags in (("In the checkout", ()), ("In a worktree", ("--worktree",))):
                # The two settings alternate, so that other load on the machine slows both alike.
                runs = [
                    [milliseconds(django, url, flags, it) for it in ("false", "true")]
                    for _ in range(RUNS)
                ]
                without = statistics.median(run[0] for run in runs)
                added = [run[1] - run[0] for run in runs]
                spread = f"{min(added):.0f} to {max(added):.0f}"
                print(
                    f"| {place} | {without:.0f} ms | {statistics.median(added):.0f} ms ({spread}) |"
                )
        finally:
            django.run(CAIRN, "serve", "--stop")


if __name__ == "__main__":
    main()
