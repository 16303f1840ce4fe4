# Everything that builds calve. The Python test packages are in requirements-dev.txt.
name: calve
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
  - gxx=14
  - cmake
  - ninja
  - ccache
  - mold
  - clang-tools=22
  - clang-22  # The headers that clang-tidy needs for vector instructions.
  - libarrow=25
  - libparquet=25
  - pyarrow=25
  - libduckdb=1.5.1  # Exact, as calve uses its C++ interface. The Makefile fetches the headers.
  - libedit
  - simdjson
  - nlohmann_json
  - libsqlite
  - libpq
  - libadbc-driver-manager
  - unixodbc
  - libcurl
  - cpp-httplib
  - openssl
  - pugixml
  - aws-sdk-cpp
  - azure-identity-cpp
  - libdeflate
  - libiconv
  - zstd
  - cli11
  - yaml-cpp
  - croaring
  - nanobind
  - gtest
