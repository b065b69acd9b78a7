"""A clone of a repository to time things on. Its tasks and its file are chosen by rule."""

import itertools
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scripts.support.project import Project, project_at
from scripts.support.waiting import let_files_settle

# What Universal Ctags calls the language of each extension.
LANGUAGES = {
    ".c": "C",
    ".go": "Go",
    ".java": "Java",
    ".js": "JavaScript",
    ".php": "PHP",
    ".py": "Python",
    ".rb": "Ruby",
    ".rs": "Rust",
    ".ts": "TypeScript",
}
# Nearly every project has this word in a few of its files.
WORD = "timeout"
USUAL_FILE_BYTES = 60_000


@dataclass
class Subject:
    name: str
    project: Project
    file_count: int
    # The commonest extension of source files.
    extension: str
    # A large source file.
    file: str
    # The titles of the latest commits, without end. Each call gets another, as in real use.
    tasks: Iterator[str]

    def edit(self) -> None:
        with (self.project.root / self.file).open("a") as file:
            file.write("\n")


@contextmanager
def clone_of(repository: Path) -> Iterator[Subject]:
    with tempfile.TemporaryDirectory() as folder, project_at(Path(folder)) as project:
        project.run("git", "clone", "-q", "--shared", str(repository.resolve()), ".")
        # roust writes its index into the tree, where no tool must take it for source.
        (project.root / ".git/info").mkdir(exist_ok=True)
        (project.root / ".git/info/exclude").write_text(".roust/\n")
        files = [Path(it) for it in project.run("git", "ls-files", "-z").split("\0") if it]
        [(extension, _)] = Counter(it.suffix for it in files if it.suffix in LANGUAGES).most_common(
            1
        )
        sources = [it for it in files if it.suffix == extension and "test" not in str(it)]
        file = min(
            sources, key=lambda it: abs((project.root / it).lstat().st_size - USUAL_FILE_BYTES)
        )
        titles = project.run("git", "log", "--no-merges", "-400", "--format=%s").splitlines()
        let_files_settle()
        # A user's index is not as new as the files, which would make git read them all again.
        project.run("git", "status")
        # A title such as a version number is no task.
        tasks = itertools.cycle(title.lstrip("-") for title in titles if len(title.split()) > 3)
        yield Subject(repository.name, project, len(files), extension, str(file), tasks)
