"""Installs the last commit, with cargo and from the archive, and uses each outside the checkout."""

import html
import http.cookiejar
import json
import re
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
ANSWER = "django/db/models/query.py"


def install_with_cargo(prefix: Path) -> None:
    source = ["--locked", "--git", CHECKOUT.as_uri(), "cairn"]
    # Given the checkout's target folder, cargo would install that build and not the commit's.
    subprocess.run(["cargo", "install", *source, "--root", str(prefix)], check=True)


def install_from_archive(prefix: Path) -> None:
    path = subprocess.check_output([CHECKOUT / "scripts/package"], text=True).strip()
    with tarfile.open(CHECKOUT / path) as archive:
        archive.extractall(prefix.parent, filter="data")
    (prefix.parent / Path(path).name.removesuffix(".tar.gz")).rename(prefix)
    for file in ("doc/cairn/LICENSE", "man/man1/cairn.1", "zsh/site-functions/_cairn"):
        assert (prefix / "share" / file).stat().st_size, file
    completion = "source $0; COMP_WORDS=(cairn deep) COMP_CWORD=1; _cairn cairn deep cairn"
    script = prefix / "share/bash-completion/completions/cairn"
    offered = subprocess.check_output(["bash", "-c", f"{completion}; echo $COMPREPLY", script])
    assert offered == b"deep-plan\n", offered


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


def main() -> int:
    failures = 0
    for install in (install_from_archive, install_with_cargo):
        with tempfile.TemporaryDirectory() as folder, django_project() as django:
            prefix = Path(folder, "prefix")
            install(prefix)
            (prefix / "bin/git").symlink_to(shutil.which("git") or "git")
            django.variables["PATH"] = str(prefix / "bin")
            django.make_repository()
            try:
                failures += run_checks(django, [builds_a_context, runs_a_workflow, serves_the_ui])
            finally:
                django.run("cairn", "serve", "--stop")
    return failures


if __name__ == "__main__":
    sys.exit(main())
