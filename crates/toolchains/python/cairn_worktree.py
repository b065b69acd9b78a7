"""Makes Python import a worktree's code wherever it would import the checkout's.

Python loads this at start-up, for commands that Cairn runs in a worktree. The file `places` beside
it names the worktree and then the checkouts. It must run on Python 3.7, and import little.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(__file__)
with open(os.path.join(HERE, "places"), "rb") as places:
    WORKTREE, *CHECKOUTS = os.fsdecode(places.read()).split("\0")


def is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def counterpart(path: str) -> str | None:
    """The worktree's place for a path in a checkout. None for a library, or a path elsewhere."""
    if "site-packages" in path and not os.path.islink(path):
        return None
    real = os.path.realpath(path)
    if "site-packages" in real or is_within(real, WORKTREE) or is_within(real, HERE):
        return None
    for checkout in CHECKOUTS:
        python = os.path.realpath(sys.base_prefix)
        is_pythons_own = is_within(python, checkout) and is_within(real, python)
        if is_within(real, checkout) and not is_pythons_own:
            return WORKTREE + real[len(checkout) :]
    return None


class Finder:
    """For editable installs that bring a finder of their own, or a tree of links."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(cls) + 1 :] if cls in sys.meta_path else []
        specs = (it.find_spec(name, path, target) for it in later if hasattr(it, "find_spec"))
        spec = next(filter(None, specs), None)
        own = counterpart(spec.origin) if spec and spec.has_location and spec.origin else None
        if spec is None or own is None:
            return spec
        if not os.path.exists(own):
            from contextlib import suppress

            # In a sandbox, the list cannot be written.
            with suppress(OSError), open(os.path.join(HERE, "missing"), "ab") as missing:
                missing.write(os.fsencode(spec.origin or "") + b"\n")
            raise ModuleNotFoundError(f"No module named {name!r} in this worktree", name=name)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, own)


def redirect() -> None:
    for at, entry in enumerate(sys.path):
        own = counterpart(entry) if os.path.isabs(entry) else None
        if own and os.path.exists(own):
            sys.path[at] = own
    sys.meta_path[:] = [Finder, *(it for it in sys.meta_path if it is not Finder)]
