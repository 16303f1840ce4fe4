# What makes the packages, and the shells whose completion their tests try.
name: calve-packaging
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - binutils
  - patchelf>=0.18
  - pyproject-metadata
  - wheel
  - rattler-build
  - fish
  - zsh
