"""The servers and engines that need a JVM. `make test-engines` installs them."""
