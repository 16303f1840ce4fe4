"""Real servers on loopback, for tests and benchmarks. `make services` installs them."""
