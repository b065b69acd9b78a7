"""Checks of Cairn against real programs. `scripts/interop` runs them."""
