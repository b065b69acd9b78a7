#!/usr/bin/env python3
"""Measures what the sandbox adds to one of an agent's commands, on Django.

Needs a release build and `cargo build --workspace --examples`.
"""

import statistics
import time

from puppet import cairn, call, serving
from sandbox import CAIRN, DJANGO, Sandbox, in_django

RUNS = 5
FEW, MANY = 5, 45
CACHES = (".cargo/registry", ".cargo/git", ".cache/pip", ".cache/uv", ".npm/_cacache", "go/pkg")


def milliseconds(django: Sandbox, flags: tuple[str, ...]) -> float:
    """For one more command in a session."""

    def seconds(count: int) -> float:
        started = time.perf_counter()
        report = cairn(django, "agent", "--yes", *flags, call("shell", command="true") * count)
        assert report["status"] == "completed" and "It succeeded" in report["text"], report
        return time.perf_counter() - started

    few, many = (statistics.median(seconds(it) for _ in range(RUNS)) for it in (FEW, MANY))
    return (many - few) / (MANY - FEW) * 1000


def main() -> None:
    with in_django() as django, serving() as url:
        django.make_repository()
        (django.root / ".env").write_text("SECRET_KEY=made-up\n")
        for cache in CACHES:
            (django.home / cache).mkdir(parents=True)
        print(f"| `true`, on Django {DJANGO} | With no sandbox | The sandbox adds |\n|---|---|---|")
        try:
            for place, flags in (("In the checkout", ()), ("In a worktree", ("--worktree",))):
                times = []
                for enabled in ("false", "true"):
                    django.write_config(
                        f"models.default = 'x/a'\nsandbox.enabled = {enabled}\n[providers.x]\n"
                        f"api = 'openai-chat'\nbase_url = '{url}'\ncontext_window = 200000\n"
                    )
                    times.append(milliseconds(django, flags))
                print(f"| {place} | {times[0]:.0f} ms | {times[1] - times[0]:.0f} ms |")
        finally:
            django.run(CAIRN, "serve", "--stop")


if __name__ == "__main__":
    main()
