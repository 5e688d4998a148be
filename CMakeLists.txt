cmake_minimum_required(VERSION 3.25)
project(Lamella VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "A compiler of convolutional networks for the CPU")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

option(LAMELLA_COMPILER "Build the compiler, and not only the runtime and lamella-run" ON)
option(LAMELLA_PYTHON "Build the Python package, with the nanobind that Python_EXECUTABLE has" OFF)
option(LAMELLA_TESTS "Build the tests, the examples and the benchmarks" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/LamellaLibrary.cmake)

find_package(TBB REQUIRED)
add_subdirectory(runtime)

if(LAMELLA_COMPILER)
  find_package(MLIR 22.1 CONFIG REQUIRED PATHS /usr/lib/llvm-22) # where Debian puts it
  find_package(LLD CONFIG REQUIRED HINTS ${LLVM_DIR}/../lld)
  find_package(yaml-cpp REQUIRED)
  find_package(Protobuf REQUIRED) # ONNX's package file needs it found first
  find_package(ONNX REQUIRED)

  include(cmake/LamellaModel.cmake)
  add_subdirectory(dialect)
  add_subdirectory(passes)
  add_subdirectory(codegen)
  add_subdirectory(frontend)
  add_subdirectory(docs)
endif()
add_subdirectory(tools)

if(LAMELLA_COMPILER AND LAMELLA_PYTHON)
  add_subdirectory(python)
endif()

if(LAMELLA_COMPILER AND LAMELLA_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
  add_subdirectory(tests)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(LAMELLA_COMPILER)
    add_subdirectory(fuzz)
  endif()
  include(cmake/Install.cmake)
endif()
