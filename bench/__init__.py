"""Measures calve beside its peers: `python -m bench --help`."""
