"""Cairn's development scripts. Run one from the repository's top with `python3 -m`."""
