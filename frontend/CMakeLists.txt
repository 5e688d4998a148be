# It is shared, so that a program that uses it needs none of the packages that build it.
lamella_library(Lamella SHARED)
lamella_use_mlir(Lamella)
lamella_export(Lamella Lamella)
set_target_properties(Lamella PROPERTIES DEFINE_SYMBOL "" SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_options(Lamella PRIVATE LINKER:-Bsymbolic-functions,--exclude-libs,liblldELF.a:liblldCommon.a)
target_link_libraries(Lamella PUBLIC LamellaRuntime
                      PRIVATE LamellaPasses LamellaCodegen ${YAML_CPP_LIBRARIES} ONNX::onnx_proto protobuf::libprotobuf lldELF)

# Each library's header starts with this one's text.
set(format ${PROJECT_SOURCE_DIR}/runtime/include/lamella/Format.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${format})
file(READ ${format} text)
file(CONFIGURE OUTPUT Format.h.inc CONTENT "R\"c(${text})c\"\n" @ONLY)
