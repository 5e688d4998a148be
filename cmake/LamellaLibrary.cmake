function(lamella_common_settings name)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)
endfunction()

# A static library that is built from every source file in and below the calling folder.
function(lamella_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  lamella_common_settings(${name})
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
  file(GLOB definitions CONFIGURE_DEPENDS *.td)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  foreach(pair ${ARGN})
    string(REPLACE "=" ";" pair ${pair})
    list(POP_FRONT pair output)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${LAMELLA_TABLEGEN} ${pair} ${includes} -I${PROJECT_SOURCE_DIR} --write-if-changed
              ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output}
      DEPENDS ${definitions})
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${output})
  endforeach()
endfunction()
