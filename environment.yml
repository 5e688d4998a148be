# All that builds Lamella, from conda-forge. docs/install.md has the commands.
name: lamella
channels: [conda-forge]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - mlir=22.1
  - llvmdev=22.1
  - lld=22.1
  - zlib
  - zstd
  - libxml2-devel
  - tbb-devel
  - yaml-cpp
  - cli11
  - nlohmann_json
  - onnx
  - libprotobuf
  - graphviz
  - python>=3.11
  - pip
  - numpy
  - ml_dtypes
