"""Measures what the sandbox adds to one of an agent's commands, on Django.

Needs a release build and `cargo build --workspace --examples`.
"""

import statistics
from itertools import pairwise

from scripts.support.project import CAIRN, DJANGO, Sandbox, in_django
from scripts.support.scripted_model import cairn, call, serving

RUNS = 7
COMMANDS = 25
CACHES = (".cargo/registry", ".cargo/git", ".cache/pip", ".cache/uv", ".npm/_cacache", "go/pkg")


def milliseconds(django: Sandbox, url: str, flags: tuple[str, ...], enabled: str) -> float:
    """The median time from one of a session's commands to its next."""
    django.write_config(
        f"models.default = 'x/a'\nsandbox.enabled = {enabled}\n[providers.x]\n"
        f"api = 'openai-chat'\nbase_url = '{url}'\ncontext_window = 200000\n"
    )
    task = call("shell", command="date +%s%N") * COMMANDS
    session = cairn(django, "agent", "--yes", *flags, task)["session_id"]
    events = cairn(django, "sessions", "show", session)["events"]
    times = [int(event["text"]) for event in events if event["kind"] == "result"]
    assert len(times) == COMMANDS, events
    return statistics.median(later - earlier for earlier, later in pairwise(times)) / 1e6


def main() -> None:
    with in_django() as django, serving() as url:
        django.make_repository()
        (django.root / ".env").write_text("SECRET_KEY=made-up\n")
        for cache in CACHES:
            (django.home / cache).mkdir(parents=True)
        print(
            f"| A command, on Django {DJANGO} | With no sandbox | The sandbox adds |\n|---|---|---|"
        )
        try:
            for place, flags in (("In the checkout", ()), ("In a worktree", ("--worktree",))):
                # In turns, so that a slow spell of the machine falls on both.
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
