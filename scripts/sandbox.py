"""Real code to run on, and a way to run programs that keeps the user's settings away from them."""

import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

TARGET = Path(__file__).resolve().parent.parent / "target"
CAIRN = str(TARGET / "release" / "cairn")
DJANGO = "5.2"


@dataclass
class Sandbox:
    root: Path
    home: Path

    @property
    def environment(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home)}

    def run(self, *command: str, **variables: str) -> str:
        environment = self.environment | variables
        done = subprocess.run(
            command, cwd=self.root, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace")


@contextmanager
def in_folder(root: Path) -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory() as home:
        yield Sandbox(root, Path(home))


@contextmanager
def in_django() -> Iterator[Sandbox]:
    """A fresh copy of Django's source release, outside any repository."""
    downloads = TARGET / "downloads"
    pattern = f"[Dd]jango-{DJANGO}.tar.gz"
    if not any(downloads.glob(pattern)):
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", str(downloads)]
        source = ["--no-deps", "--no-binary", "django", f"django=={DJANGO}"]
        subprocess.run(download + source, check=True)
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(next(downloads.glob(pattern))) as archive:
            archive.extractall(folder, filter="data")
        with in_folder(next(Path(folder).iterdir())) as sandbox:
            yield sandbox
