# libFuzzer programs, one for each kind of file. They are built only when `scripts/fuzz` asks for them.
foreach(format safetensors npy yaml onnx)
  lamella_executable(fuzz-${format} EXCLUDE_FROM_ALL Reader.cpp)
  target_compile_definitions(fuzz-${format} PRIVATE LAMELLA_FORMAT="${format}")
  if(format MATCHES "safetensors|npy")
    # Without the compiler these build in seconds, and have far fewer counters to scan after each input.
    target_include_directories(fuzz-${format} PRIVATE ${PROJECT_SOURCE_DIR}/frontend/include)
    target_link_libraries(fuzz-${format} PRIVATE LamellaRuntime)
  else()
    target_link_libraries(fuzz-${format} PRIVATE Lamella)
  endif()
  target_link_options(fuzz-${format} PRIVATE -fsanitize=fuzzer)
endforeach()

target_sources(fuzz-yaml PRIVATE Mutate.cpp MutateYaml.cpp)
target_sources(fuzz-onnx PRIVATE Mutate.cpp MutateOnnx.cpp)
target_link_libraries(fuzz-onnx PRIVATE ONNX::onnx_proto protobuf::libprotobuf)
set_source_files_properties(Mutate.cpp MutateYaml.cpp MutateOnnx.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
