"""Installs each package from its file, and uses it outside the checkout, with no Rust on PATH.

With `--cargo`, this also installs the last commit with `cargo install`, which is a second build.
"""

import html
import http.cookiejar
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from pathlib import Path

from scripts.support.check_runner import run_checks
from scripts.support.project import DJANGO_TASK, TARGET, Project, django_project

CHECKOUT = TARGET.parent
PACKAGES = TARGET / "package-check"
TOOLS = TARGET / "package-tools/bin"
ANSWER = "django/db/models/query.py"


def install_with_cargo(prefix: Path) -> None:
    source = ["--locked", "--git", CHECKOUT.as_uri(), "cairn"]
    # Given the checkout's target folder, cargo would install that build and not the commit's.
    subprocess.run(["cargo", "install", *source, "--root", str(prefix)], check=True)


def install_from_archive(prefix: Path) -> None:
    path = next(PACKAGES.glob("*.tar.gz"))
    with tarfile.open(path) as archive:
        archive.extractall(prefix.parent, filter="data")
    (prefix.parent / path.name.removesuffix(".tar.gz")).rename(prefix)
    for file in ("doc/cairn/LICENSE", "man/man1/cairn.1", "zsh/site-functions/_cairn"):
        assert (prefix / "share" / file).stat().st_size, file
    completion = "source $0; COMP_WORDS=(cairn deep) COMP_CWORD=1; _cairn cairn deep cairn"
    script = prefix / "share/bash-completion/completions/cairn"
    offered = subprocess.check_output(["bash", "-c", f"{completion}; echo $COMPREPLY", script])
    assert offered == b"deep-plan\n", offered


def write_command(prefix: Path, *words: str | Path) -> None:
    """Makes `cairn` on PATH stand for a runner, such as `npx`, which unpacks it into a cache."""
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin/cairn").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    (prefix / "bin/cairn").chmod(0o755)


def run_with_uvx(prefix: Path) -> None:
    wheel = next(PACKAGES.glob("*.whl"))
    options = ("--quiet", "--offline", "--python", sys.executable, "--from")
    write_command(prefix, TOOLS / "uvx", *options, wheel, "cairn")


def install_with_pipx(prefix: Path) -> None:
    places = {"PIPX_HOME": str(prefix / "pipx"), "PIPX_BIN_DIR": str(prefix / "bin")}
    command: list[str | Path] = [TOOLS / "pipx", "install", "--quiet", next(PACKAGES.glob("*.whl"))]
    subprocess.run(command, env=os.environ | places | {"PIPX_MAN_DIR": str(prefix)}, check=True)


def run_with_npx(prefix: Path) -> None:
    packages = [f"--package={it}" for it in PACKAGES.glob("*.tgz")]
    npx = shutil.which("npx") or "npx"
    write_command(prefix, npx, "--yes", "--offline", "--ignore-scripts", *packages, "cairn")


def install_with_npm(prefix: Path) -> None:
    options = ["--global", "--offline", "--ignore-scripts", "--silent", "--prefix", str(prefix)]
    subprocess.run(["npm", "install", *options, *PACKAGES.glob("*.tgz")], check=True)


def builds_a_context(django: Project) -> str:
    reply = json.loads(django.run("cairn", "context", "--json", DJANGO_TASK))
    assert ANSWER in [file["path"] for file in reply["files"]]
    return f"{reply['tokens']} tokens"


def runs_a_workflow(django: Project) -> str:
    artifact: str = json.loads(django.run("cairn", "export", "--json", DJANGO_TASK))["artifacts"][
        -1
    ]
    assert ANSWER in (django.root / artifact).read_text()
    return artifact


def serves_the_ui(django: Project) -> str:
    url = json.loads(django.run("cairn", "ui", "--json"))["url"]
    cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
    with browser.open(url) as first:
        key = first.url.rpartition("k=")[2]
    origin = "/".join(url.split("/")[:3])
    page = browser.open(f"{origin}/context?k={key}").read().decode()
    links = {html.unescape(link) for link in re.findall(r'(?:src|href)="([^"]+)"', page)}
    assets = {link.partition("#")[0] for link in links if link.startswith("/assets/")}
    assert "pyproject.toml" in page and assets
    assert all(browser.open(origin + asset).read() for asset in assets)
    return f"a page and its {len(assets)} assets"


def has_the_worker(django: Project) -> str:
    django.write_config('[temporal]\ngit_remote = "missing"\n')
    report = django.run("cairn", "doctor", "--json", may_fail=True)
    django.write_config("")
    assert "missing" in report and "--features temporal" not in report, report
    return "doctor checks its settings"


def installed_path_outlasts_caches(django: Project) -> str:
    django.run("cairn", "serve", "--stop")
    django.run("cairn", "install", "claude")
    program = json.loads((django.home / ".claude.json").read_text())["mcpServers"]["cairn"][
        "command"
    ]
    for cache in (".cache", ".npm"):
        shutil.rmtree(django.home / cache, ignore_errors=True)
    assert django.run(program, "--version").startswith("cairn ")
    return "/".join(Path(program).parts[-3:])


def main() -> int:
    shutil.rmtree(PACKAGES, ignore_errors=True)
    subprocess.run([CHECKOUT / "scripts/package", "--all", "--out", PACKAGES], check=True)
    subprocess.run([TOOLS / "pip", "install", "--quiet", "uv", "pipx"], check=True)
    ways = [install_from_archive, run_with_uvx, install_with_pipx, run_with_npx, install_with_npm]
    checks = [builds_a_context, runs_a_workflow, serves_the_ui, has_the_worker]
    checks.append(installed_path_outlasts_caches)
    failures = 0
    for install in ways + [install_with_cargo] * ("--cargo" in sys.argv):
        print(install.__name__, flush=True)
        with tempfile.TemporaryDirectory() as folder, django_project() as django:
            prefix = Path(folder, "prefix")
            install(prefix)
            for program in ("git", "node", "sh"):
                (prefix / "bin" / program).symlink_to(shutil.which(program) or program)
            django.variables["PATH"] = str(prefix / "bin")
            django.make_repository()
            try:
                failures += run_checks(django, checks)
            finally:
                django.run("cairn", "serve", "--stop")
    return failures


if __name__ == "__main__":
    sys.exit(main())
