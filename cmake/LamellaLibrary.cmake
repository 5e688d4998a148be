function(lamella_common_settings name)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  # GCC 12 warns falsely in the standard library's own code, as of an overlap in every "text" + std::string.
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-stringop-overflow;-Wno-maybe-uninitialized>")
endfunction()

# lamella_library(NAME STATIC|SHARED) builds a library from every source file in and below the calling folder.
function(lamella_library name kind)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} ${kind} ${sources})
  lamella_common_settings(${name})
endfunction()

# Other projects know the target as Lamella::NAME, whether they find it installed or build it themselves.
function(lamella_export target name)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    add_executable(Lamella::${name} ALIAS ${target})
  else()
    add_library(Lamella::${name} ALIAS ${target})
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
    target_compile_features(${target} PUBLIC cxx_std_20)
  endif()
endfunction()

# lamella_executable(NAME SOURCE...)
function(lamella_executable name)
  add_executable(${name} ${ARGN})
  lamella_common_settings(${name})
  # CMake would pass -fPIE, and clang then rejects the libraries' precompiled header.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
endfunction()

# MLIR's headers cost 7 s a file to parse, so all that use them share one precompiled header.
function(lamella_use_mlir name)
  target_include_directories(${name} SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE MLIR LLVM)
  if(name STREQUAL LamellaDialect)
    target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
  else()
    target_precompile_headers(${name} REUSE_FROM LamellaDialect)
  endif()
endfunction()

set(LAMELLA_TABLEGEN mlir-tblgen CACHE STRING "When cross-compiling, the path of an mlir-tblgen that runs here")

# lamella_tablegen(TARGET Ops.td Ops.h.inc=-gen-op-decls ...)
function(lamella_tablegen target source)
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  cmake_path(GET source PARENT_PATH folder)
  file(GLOB definitions CONFIGURE_DEPENDS ${folder}/*.td)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  foreach(pair ${ARGN})
    string(REPLACE "=" ";" pair ${pair})
    list(POP_FRONT pair output)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${LAMELLA_TABLEGEN} ${pair} ${includes} -I${PROJECT_SOURCE_DIR} --write-if-changed ${source} -o ${output}
      DEPENDS ${definitions})
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${output})
  endforeach()
endfunction()
