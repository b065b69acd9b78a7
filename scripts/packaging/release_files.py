"""Writes the checksums and the Homebrew formula for a folder of packages.

Usage: python3 -m scripts.packaging.release_files FOLDER REPOSITORY_URL
"""

import hashlib
import re
import sys
from pathlib import Path

from scripts.packaging.npm import DESCRIPTION

ARCHIVE = re.compile(r"cairn-(.+)-(x86_64|aarch64)-(apple-darwin|unknown-linux-gnu)\.tar\.gz")
SYSTEMS = {"apple-darwin": "on_macos", "unknown-linux-gnu": "on_linux"}
PROCESSORS = {"aarch64": "on_arm", "x86_64": "on_intel"}
FORMULA = """\
class Cairn < Formula
  desc "{description}"
  homepage "{repository}"
  version "{version}"
  license "MIT"

{downloads}
  def install
    bin.install "bin/cairn"
    share.install Dir["share/*"] - ["share/bash-completion"]
    bash_completion.install "share/bash-completion/completions/cairn"
  end

  test do
    (testpath/"money.py").write "def round_up(x): pass\\n"
    assert_match "money.py", shell_output("#{{bin}}/cairn search round_up")
  end
end
"""


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def formula(folder: Path, repository: str) -> str:
    archives = [found for it in sorted(folder.iterdir()) if (found := ARCHIVE.fullmatch(it.name))]
    versions = {it[1] for it in archives}
    if len(versions) != 1:
        sys.exit(f"error: {folder} must have archives for Linux or macOS, all of one version")
    version = versions.pop()
    downloads = []
    for system, block in SYSTEMS.items():
        inner = "".join(
            f"    {PROCESSORS[it[2]]} do\n"
            f'      url "{repository}/releases/download/v{version}/{it[0]}"\n'
            f'      sha256 "{checksum(folder / it[0])}"\n'
            "    end\n"
            for it in archives
            if it[3] == system
        )
        downloads += [f"  {block} do\n{inner}  end\n"] if inner else []
    return FORMULA.format(
        description=DESCRIPTION,
        repository=repository,
        version=version,
        downloads="\n".join(downloads),
    )


def main(folder: Path, repository: str) -> None:
    (folder / "cairn.rb").write_text(formula(folder, repository))
    files = sorted(it for it in folder.iterdir() if it.is_file() and it.name != "SHA256SUMS")
    (folder / "SHA256SUMS").write_text("".join(f"{checksum(it)}  {it.name}\n" for it in files))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
