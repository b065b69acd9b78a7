"""Measures what a workflow's step costs the engine, on Django.

Needs a release build and `cargo build --workspace --examples`.
"""

import statistics
import time

from scripts.support.project import CAIRN, DJANGO, Sandbox, in_django
from scripts.support.scripted_model import cairn, serving

RUNS = 7
FEW = 10
STEPS = {
    "Working out a value": 'value: "{{ item + 1 }}"',
    "Calling `read_file`": "call: read_file, with: { path: README.rst, limit: 5 }",
    "Running `true`": "run: 'true'",
    "Prompting the run's own agent": "agent: self, prompt: '@say Done.'",
    "Prompting a fresh explore agent": "agent: explore, prompt: '@say Done.'",
    "Prompting a fresh engineer": "agent: engineer, prompt: '@say Done.'",
}


def seconds(django: Sandbox, step: str, count: int) -> float:
    """The median for a whole run of that many steps."""
    file = django.config_file.with_name("workflows") / "bench.md"
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"---\nsteps: [{{ id: one, for_each: range({count}), {step} }}]\n---\n")
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        report = cairn(django, "bench", "x")
        times.append(time.perf_counter() - started)
        assert report["status"] == "completed", report
    return statistics.median(times)


def main() -> None:
    with in_django() as django, serving() as url:
        django.make_repository()
        django.write_config(
            "models.default = 'x/a'\n[providers.x]\napi = 'openai-chat'\n"
            f"base_url = '{url}'\ncontext_window = 200000\n"
        )
        print(f"| A step, on Django {DJANGO} | Steps | Each |\n|---|---|---|")
        try:
            for name, step in STEPS.items():
                for count in (100, 1000) if step.startswith(("value", "call")) else (40,):
                    more = seconds(django, step, count) - seconds(django, step, FEW)
                    print(f"| {name} | {count:,} | {more / (count - FEW) * 1000:.1f} ms |")
        finally:
            django.run(CAIRN, "serve", "--stop")


if __name__ == "__main__":
    main()
