"""Fills a copy of Django with generated lessons, todos and sessions for the benchmarks."""

import json
import random
import re
import time
from collections import Counter
from collections.abc import Callable

from scripts.support.mcp_client import connect
from scripts.support.project import Project
from scripts.support.scripted_model import call
from scripts.support.waiting import wait_until

# Returns a text with the given number of words.
Prose = Callable[[int], str]


def prose_like(django: Project) -> Prose:
    """Makes a generator of random words, each as frequent as it is in Django's docs."""
    pages = sorted((django.root / "docs/ref").rglob("*.txt"))
    counts = Counter(word for page in pages for word in re.findall("[a-z]+", page.read_text()))
    words, seeded = list(counts.elements()), random.Random(1)
    return lambda count: " ".join(seeded.choices(words, k=count))


def add_lessons(django: Project, prose: Prose, numbers: range) -> None:
    folder = django.root / ".knowledge/learnings"
    folder.mkdir(parents=True, exist_ok=True)
    files = [it.relative_to(django.root) for it in sorted(django.root.glob("django/**/*.py"))]
    for number in numbers:
        lesson = {
            "id": f"l{number}",
            "context": prose(15),
            "action": prose(20),
            "rationale": prose(15),
            "tags": prose(3).split(),
            "category": f"c{number % 12}",
            "paths": [] if number % 4 else [str(files[number % len(files)])],
        }
        (folder / f"l{number}.json").write_text(json.dumps(lesson, indent=2))


def add_todos(django: Project, prose: Prose, numbers: range) -> None:
    (django.root / "todos").mkdir(exist_ok=True)
    for number in numbers:
        status, priority = ("pending", "ready", "complete")[number % 3], f"p{number % 2 + 1}"
        (django.root / f"todos/{number:03}-{status}-{priority}-x.md").write_text(
            f"---\nstatus: {status}\npriority: {priority}\nissue_id: '{number:03}'\n"
            f"tags: [code-review, security]\ndependencies: []\n---\n\n# {prose(8)}\n\n"
            + "".join(f"## {prose(2)}\n\n{prose(60)}\n\n" for _ in range(6))
        )


def store_sessions(django: Project, count: int) -> float:
    """Runs `count` sessions on the scripted model, and returns how many seconds that took.

    Each session has a task of 60 words from Django's docs, a tool call and a reply of 120 words.
    """
    started = time.perf_counter()
    words = (django.root / "docs/ref/models/querysets.txt").read_text().split()
    words, seeded = [word for word in words if word.isalpha()], random.Random(1)
    with connect(django) as client:
        for number in range(0, count, 8):
            messages = [
                f"{' '.join(seeded.choices(words, k=60))} case{number + more}x\n"
                + call("read_file", path="README.rst", limit=5)
                + f"@say {' '.join(seeded.choices(words, k=120))}"
                for more in range(8)
            ]
            client.call("agent_explore", {"messages": messages})
    wait_until("all are stored", lambda: django.cairn("sessions", "search", f"case{count - 1}x"))
    return time.perf_counter() - started
