"""Turns on cairn_worktree, and then runs the sitecustomize that this one hides, if there is one."""

import os
import sys
from importlib.machinery import PathFinder

import cairn_worktree

cairn_worktree.redirect()

# The command's own Python may have been started by a Cairn in another worktree.
others = [it for it in sys.path if not os.path.isfile(os.path.join(it, "cairn_worktree.py"))]
hidden = PathFinder.find_spec("sitecustomize", others)
if hidden and hidden.loader:
    from importlib.util import module_from_spec

    sys.modules["sitecustomize"] = module_from_spec(hidden)
    hidden.loader.exec_module(sys.modules["sitecustomize"])
