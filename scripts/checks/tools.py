"""Compares Cairn's results on Django with those of Python's ast, ripgrep, git and xclip."""

import ast
import json
import subprocess
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from scripts.support.check_runner import run_checks
from scripts.support.project import CAIRN, DJANGO_TASK, Project, django_project

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def cairn(django: Project, *arguments: str) -> Any:
    """Unlike `Project.cairn`, this raises unless the command succeeds."""
    return json.loads(django.run(CAIRN, "--json", *arguments))


def defined_in(scope: ast.AST, parent: str | None) -> Iterator[tuple[str | None, str, int]]:
    """Yields each function, class and assigned name that is not inside a function."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, DEFINITIONS):
            yield parent, node.name, node.lineno
            if isinstance(node, ast.ClassDef):
                yield from defined_in(node, node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for name in (part for target in targets for part in ast.walk(target)):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                    yield parent, name.id, node.lineno
        elif not isinstance(node, ast.expr):
            yield from defined_in(node, parent)


def map_has_what_ast_finds(django: Project) -> str:
    mapped = {file["path"]: file["symbols"] for file in cairn(django, "map")["files"]}
    total = 0
    for source in django.root.rglob("*.py"):
        path = source.relative_to(django.root).as_posix()
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = set(defined_in(ast.parse(source.read_bytes()), None))
        except SyntaxError:
            continue
        found = {(one["parent"], one["name"], one["line"]) for one in mapped.get(path, [])}
        assert found == expected, f"{path} differs in {found ^ expected}"
        total += len(expected)
    assert total > 10_000
    return f"{total:,} definitions, none missing and none extra"


def map_is_a_quarter_of_the_source(django: Project) -> str:
    maps = cairn(django, "pack", "--map", "*.py")["tokens"]
    source = cairn(django, "pack", "*.py")["tokens"]
    assert maps * 4 <= source, f"{maps:,} of {source:,} tokens"
    return f"{maps:,} of {source:,} tokens, {maps / source:.1%}"


def search_finds_what_ripgrep_does(django: Project) -> str:
    total = 0
    for flags in (["-w", "union"], ["-iF", "queryset("], ["-C1", r"^class \w+Error\("]):
        arguments = [*flags, "-g", "*.py"]
        ours = django.run(CAIRN, "search", *arguments).splitlines()
        theirs = django.run("rg", "-n", "--hidden", *arguments, ".").splitlines()
        assert sorted(ours) == sorted(line.removeprefix("./") for line in theirs), flags
        total += len(ours)
    return f"{total:,} lines alike"


def context_finds_the_code_within_budget(django: Project) -> str:
    reply = cairn(django, "context", "--budget", "32k", DJANGO_TASK)
    assert "def union(self" in reply["text"] and reply["tokens"] <= 32_000
    return f"{len(reply['files'])} files, {reply['tokens']:,} tokens"


def the_clipboard_outlasts_the_process(django: Project) -> str:
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(
        command, env=django.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            assert server.stdout
            display = f":{server.stdout.readline().decode().strip()}"
            django.run(CAIRN, "pack", "AUTHORS", "--copy", DISPLAY=display)
            pasted = django.run("xclip", "-o", "-selection", "clipboard", DISPLAY=display)
        finally:
            server.terminate()
    assert pasted == django.run(CAIRN, "pack", "AUTHORS")
    return f"{len(pasted):,} characters pasted"


def listing_is_what_git_lists(django: Project) -> str:
    (django.root / ".gitignore").write_text("*.mo\n/docs/*\n!/docs/ref/\ntests/**/static/\n")
    by_rules = cairn(django, "tree")["files"]
    django.run("git", "init", "--quiet")
    by_git = django.run("git", "ls-files", "-z", "-co", "--exclude-standard").split("\0")[:-1]
    assert by_rules == cairn(django, "tree")["files"] == sorted(by_git)
    return f"{len(by_git):,} files, in and outside a repository"


CHECKS = (
    map_has_what_ast_finds,
    map_is_a_quarter_of_the_source,
    search_finds_what_ripgrep_does,
    context_finds_the_code_within_budget,
    the_clipboard_outlasts_the_process,
    # This check comes last, because it turns the folder into a git repository.
    listing_is_what_git_lists,
)


if __name__ == "__main__":
    with django_project() as django:
        sys.exit(run_checks(django, CHECKS))
