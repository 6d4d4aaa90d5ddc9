# Everything that builds and lints Cowl, the compiler included. `make` installs it into a user cache.
name: cowl
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=14.4
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  - clang-tools=22
  - clang-22=22.1  # Has the built-in headers that clang-tidy needs.
  - python=3.11
  - time=1.10  # The benchmark measures memory with it.
  - libarrow=25.0
  - libarrow-compute=25.0
  - libparquet=25.0
  - orc=2.3
  - libduckdb=1.5.1
  - libthrift=0.22
  - thrift-compiler=0.22
  - libboost-headers=1.91  # libthrift's headers include them.
  - nlohmann_json=3.12
  - libabseil=20260526
  - xxhash=0.8
  - croaring=4.7
  - fmt=12.2
  - libutf8proc=2.11
  - libiconv=1.18
  - zlib=1.3
  - libdeflate=1.26
  - openssl=3.6
  - libcurl=8.23
  - librdkafka=2.14
  - nanobind=2.12
  - libedit=3.1
  - cli11=2.7
  - gtest=1.18
