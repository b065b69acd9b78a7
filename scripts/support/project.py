"""A folder to run Cairn in, with a temporary home folder that keeps the user's settings out."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

TARGET = Path(__file__).resolve().parents[2] / "target"
CAIRN = str(TARGET / os.environ.get("BUILD_PROFILE", "release") / "cairn")
DJANGO = "5.2"
DJANGO_TASK = "QuerySet.union() loses its ordering"


@dataclass
class Project:
    root: Path
    home: Path
    # Extra environment variables for every program that runs in the project.
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        base = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home)}
        return base | self.variables

    def run(self, *command: str, may_fail: bool = False, **variables: str) -> str:
        """Returns the command's output. With `may_fail`, it raises only if there is no output."""
        environment = self.environment | variables
        done = subprocess.run(
            command, cwd=self.root, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode and not (may_fail and done.stdout):
            raise RuntimeError(f"{command} failed: {done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace")

    def cairn(self, *arguments: str) -> Any:
        """Runs `cairn --json` and returns the parsed reply, whatever the exit status is."""
        return json.loads(self.run(CAIRN, "--json", *arguments, may_fail=True))

    def make_repository(self) -> None:
        settings = ("user.name=B", "user.email=b@example.com", "gc.auto=0")
        self.run("git", "init", "-q")
        self.run("git", "add", "-A")
        self.run("git", *(part for one in settings for part in ("-c", one)), "commit", "-qm.")

    @property
    def config_file(self) -> Path:
        return self.home / ".config/cairn/config.toml"

    def write_config(self, text: str) -> None:
        self.config_file.parent.mkdir(parents=True, exist_ok=True)
        self.config_file.write_text(text)


@contextmanager
def project_at(root: Path) -> Iterator[Project]:
    with tempfile.TemporaryDirectory() as home:
        yield Project(root, Path(home))


def django_archive() -> Path:
    """Returns Django's source release, which is downloaded once."""
    downloads = TARGET / "downloads"
    pattern = f"[Dd]jango-{DJANGO}.tar.gz"
    if not any(downloads.glob(pattern)):
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", str(downloads)]
        source = ["--no-deps", "--no-binary", "django", f"django=={DJANGO}"]
        subprocess.run(download + source, check=True)
    return next(downloads.glob(pattern))


@contextmanager
def django_project() -> Iterator[Project]:
    """Unpacks a fresh copy of Django's source release, outside any git repository."""
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(django_archive()) as archive:
            archive.extractall(folder, filter="data")
        with project_at(next(Path(folder).iterdir())) as project:
            yield project
