lamella_library(Lamella)
lamella_use_mlir(Lamella)
target_include_directories(Lamella PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(Lamella PUBLIC LamellaRuntime PRIVATE LamellaPasses LamellaCodegen yaml-cpp onnx_proto lldELF)

# Each library's header starts with this one's text.
set(format ${PROJECT_SOURCE_DIR}/runtime/include/lamella/Format.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${format})
file(READ ${format} text)
file(CONFIGURE OUTPUT Format.h.inc CONTENT "R\"c(${text})c\"\n" @ONLY)
