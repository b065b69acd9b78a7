"""Builds the npm packages: one with this system's program, and one that chooses among those.

Usage: python3 -m scripts.packaging.npm PREFIX HOST VERSION OUT
PREFIX has the archive's files.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

NAME = "cairn-code"
DESCRIPTION = "Finds the code that a task needs and fits it to a token budget"
LAUNCHER = Path(__file__).resolve().parents[2] / "packaging/npm/cairn.cjs"
# Node's names for the system and the processor of each of Rust's targets.
SYSTEMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
    "x86_64-pc-windows-msvc": ("win32", "x64"),
}


def pack(manifest: dict[str, object], files: dict[str, Path], out: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, source in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(source, folder / name)
        (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        command = [shutil.which("npm") or "npm", "pack", "--silent", "--pack-destination", str(out)]
        print(out / subprocess.check_output(command, cwd=folder, text=True).strip())


def main(prefix: Path, host: str, version: str, out: Path) -> None:
    if host not in SYSTEMS:
        sys.exit(f"error: there is no npm package for {host}")
    system, processor = SYSTEMS[host]
    docs = prefix / "share/doc/cairn"
    shared = {"version": version, "description": DESCRIPTION, "license": "MIT"}
    program = next((prefix / "bin").iterdir())
    own: dict[str, object] = {"name": f"{NAME}-{system}-{processor}", **shared}
    own |= {"os": [system], "cpu": [processor], "preferUnplugged": True}
    if system == "linux":
        own["libc"] = ["glibc"]
    credits = {name: docs / name for name in ("LICENSE", "DEPENDENCIES")}
    pack(own, {f"bin/{program.name}": program, **credits}, out)

    choices = {f"{NAME}-{'-'.join(it)}": version for it in SYSTEMS.values()}
    launcher: dict[str, object] = {"name": NAME, **shared, "bin": {"cairn": LAUNCHER.name}}
    launcher["optionalDependencies"] = choices
    texts = {name: docs / name for name in ("LICENSE", "README.md")}
    pack(launcher, {LAUNCHER.name: LAUNCHER, **texts}, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], Path(sys.argv[4]).resolve())
