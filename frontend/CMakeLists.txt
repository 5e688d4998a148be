lamella_library(Lamella)
lamella_use_mlir(Lamella)
target_include_directories(Lamella PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(Lamella PUBLIC LamellaRuntime PRIVATE LamellaPasses LamellaCodegen yaml-cpp onnx_proto)
