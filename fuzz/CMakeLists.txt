# libFuzzer programs, one for each kind of file. They are built only when `scripts/fuzz` asks for them.
foreach(format safetensors npy yaml onnx)
  lamella_executable(fuzz-${format} EXCLUDE_FROM_ALL Reader.cpp)
  target_compile_definitions(fuzz-${format} PRIVATE LAMELLA_FORMAT="${format}")
  target_link_libraries(fuzz-${format} PRIVATE Lamella)
  target_link_options(fuzz-${format} PRIVATE -fsanitize=fuzzer)
endforeach()
