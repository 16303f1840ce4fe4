# make_conda.py holds each host package to the version that calve was compiled against.
package:
  name: calve
  version: ${{ calve_version }}

build:
  script: |
    built=$RECIPE_DIR/../build
    "$built/env/bin/cmake" --install "$built/release" --prefix "$PREFIX" --strip
    cp "$RECIPE_DIR/../LICENSE" .
    cp -r "${{ licences }}" "$PREFIX/share/calve-licenses"
    cd "$PREFIX/share"
    mkdir -p bash-completion/completions zsh/site-functions fish/vendor_completions.d
    "$built/env/bin/calve" completion bash > bash-completion/completions/calve
    "$built/env/bin/calve" completion zsh > zsh/site-functions/_calve
    "$built/env/bin/calve" completion fish > fish/vendor_completions.d/calve.fish
  dynamic_linking:
    overlinking_behavior: error
    missing_dso_allowlist: [libanl.so.*, libc.so.*, libdl.so.*, libm.so.*, libpthread.so.*, librt.so.*, ld-linux*]

requirements:
  host:
    - python
    - aws-crt-cpp
    - aws-sdk-cpp
    - azure-core-cpp
    - azure-identity-cpp
    - croaring
    - libadbc-driver-manager
    - libarrow
    - libcurl
    - libdeflate
    - libduckdb
    - libedit
    - libgcc
    - libiconv
    - libparquet
    - libpq
    - libprotobuf
    - librdkafka
    - libsqlite
    - libstdcxx
    - libutf8proc
    - openssl
    - orc
    - pugixml
    - simdjson
    - unixodbc
    - yaml-cpp
    - zstd
  run:
    - __glibc >=2.28
    - libduckdb ==1.5.1  # calve uses its C++ interface, which changes with each version.
    - libgcc >=14
    - libstdcxx >=14
    - pyarrow
    - python

about:
  summary: Apache Iceberg tables with no JVM and no cluster
  license: Apache-2.0
  license_file: LICENSE
