find_package(GTest REQUIRED)
include(GoogleTest)

set(LAMELLA_PLAIN_BUILD ${PROJECT_BINARY_DIR} CACHE PATH "A build with no sanitizer, whose programs can be emulated")

function(lamella_test_settings name)
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest)
  target_compile_definitions(${name} PRIVATE LAMELLA_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                             LAMELLA_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
                             LAMELLA_PLAIN_BUILD="${LAMELLA_PLAIN_BUILD}")
endfunction()

# What several folders' tests share.
file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(LamellaTestSupport STATIC ${sources})
lamella_common_settings(LamellaTestSupport)
lamella_test_settings(LamellaTestSupport)
target_link_libraries(LamellaTestSupport PUBLIC Lamella)

# One GoogleTest program for each folder: tests/runtime/*.cpp makes bin/runtime-tests.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM folders support)
foreach(folder ${folders})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  set(name ${folder}-tests)
  lamella_executable(${name} ${sources})
  lamella_test_settings(${name})
  if(folder MATCHES "^(dialect|passes|codegen)$")
    lamella_use_mlir(${name})
  else()
    # A test spends its time in the product and in support/, so its own code is compiled for a short build.
    target_compile_options(${name} PRIVATE -O0)
  endif()
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  if(folder STREQUAL runtime)
    target_link_libraries(${name} PRIVATE LamellaRuntime TBB::tbb)
  else()
    target_link_libraries(${name} PRIVATE Lamella LamellaTestSupport ONNX::onnx_proto protobuf::libprotobuf)
  endif()
  gtest_discover_tests(${name} TEST_PREFIX ${folder}/ DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endforeach()

# Each .mlir and .test file is a lit test. Runs side by side would garble the one file in which lit records times.
configure_file(lit.site.cfg.in lit.site.cfg @ONLY)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.mlir *.test)
foreach(file ${files})
  add_test(NAME ${file} COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit --verbose --skip-test-time-recording
           ${CMAKE_CURRENT_BINARY_DIR}/${file})
endforeach()

# Each test_*.py file is run by pytest, on the package in the build folder.
if(LAMELLA_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
  foreach(file ${files})
    add_test(NAME ${file} COMMAND Python::Interpreter -m pytest --quiet -p no:cacheprovider ${file}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_property(TEST ${file} PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python
                 LAMELLA_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endif()
