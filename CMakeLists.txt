cmake_minimum_required(VERSION 3.25)
project(Lamella VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(MLIR 22.1 CONFIG REQUIRED)
find_package(TBB REQUIRED)

include(cmake/LamellaLibrary.cmake)

add_subdirectory(runtime)
add_subdirectory(dialect)
