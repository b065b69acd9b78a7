"""Measures what a workflow's step costs the engine, on Django.

Needs a release build and `cargo build --workspace --examples`.
"""

import statistics
import time

from scripts.support.project import CAIRN, DJANGO, Project, django_project
from scripts.support.scripted_model import model_config, serve_scripted_model

RUNS = 7
FEW = 10
STEPS = {
    "Computing a value": 'value: "{{ item + 1 }}"',
    "Calling `read_file`": "call: read_file, with: { path: README.rst, limit: 5 }",
    "Running `true`": "run: 'true'",
    "Prompting the run's own agent": "agent: self, prompt: '@say Done.'",
    "Prompting a fresh explore agent": "agent: explore, prompt: '@say Done.'",
    "Prompting a fresh engineer": "agent: engineer, prompt: '@say Done.'",
}


def seconds(django: Project, step: str, count: int) -> float:
    """Returns the median time of a whole run that repeats `step` `count` times."""
    file = django.config_file.with_name("workflows") / "bench.md"
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"---\nsteps: [{{ id: one, for_each: range({count}), {step} }}]\n---\n")
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        report = django.cairn("bench", "x")
        times.append(time.perf_counter() - started)
        assert report["status"] == "completed", report
    return statistics.median(times)


def main() -> None:
    with django_project() as django, serve_scripted_model() as url:
        django.make_repository()
        django.write_config(model_config(url))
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
