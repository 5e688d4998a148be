cmake_minimum_required(VERSION 3.25)
project(Lamella VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(LAMELLA_COMPILER "Build the compiler, and not only the runtime and lamella-run" ON)
option(LAMELLA_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/LamellaLibrary.cmake)

find_package(TBB REQUIRED)
add_subdirectory(runtime)
if(NOT LAMELLA_COMPILER)
  add_subdirectory(tools)
  return()
endif()

find_package(MLIR 22.1 CONFIG REQUIRED)
find_package(LLD CONFIG REQUIRED HINTS ${LLVM_DIR}/../lld)
find_package(yaml-cpp REQUIRED)
find_package(Protobuf REQUIRED) # ONNX's package file needs it found first
find_package(ONNX REQUIRED)

include(cmake/LamellaModel.cmake)

add_subdirectory(dialect)
add_subdirectory(passes)
add_subdirectory(codegen)
add_subdirectory(frontend)
add_subdirectory(tools)
add_subdirectory(examples)
add_subdirectory(benchmarks)
add_subdirectory(fuzz)

if(LAMELLA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
