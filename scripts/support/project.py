"""Real code to run on, and a way to run programs that keeps the user's settings away from them."""

import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

TARGET = Path(__file__).resolve().parents[2] / "target"
CAIRN = str(TARGET / os.environ.get("BUILD_PROFILE", "release") / "cairn")
DJANGO = "5.2"


@dataclass
class Sandbox:
    root: Path
    home: Path
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        own = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home)}
        return own | self.variables

    def run(self, *command: str, may_fail: bool = False, **variables: str) -> str:
        environment = self.environment | variables
        done = subprocess.run(
            command, cwd=self.root, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode and not (may_fail and done.stdout):
            raise RuntimeError(f"{command} failed: {done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace")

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


def run_checks(sandbox: Sandbox, checks: Sequence[Callable[[Sandbox], str]]) -> int:
    """Each check returns what it found, or raises. Gives the exit status."""
    failed = 0
    for check in checks:
        try:
            print(f"ok      {check.__name__}: {check(sandbox)}", flush=True)
        except (AssertionError, RuntimeError) as error:
            print(f"FAILED  {check.__name__}: {error}", flush=True)
            failed += 1
    print(f"interop: {len(checks) - failed} passed, {failed} failed")
    return 1 if failed else 0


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
