# What `cmake --install` and CPack lay out. The wheel takes the component `programs`, and that of python/.
include(CMakePackageConfigHelpers)

set(targets LamellaRuntime lamella-run)
set(headers runtime/include/)
if(LAMELLA_COMPILER)
  list(APPEND targets Lamella lamella-cli lamella-opt)
  list(APPEND headers frontend/include/)
  install(DIRECTORY docs/ ${PROJECT_BINARY_DIR}/docs/reference DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT manual
          PATTERN CMakeLists.txt EXCLUDE)
endif()

# The installation may be moved, and LLVM's libraries lie outside the loader's own folders.
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(${targets} PROPERTIES INSTALL_RPATH $ORIGIN/${libraries} INSTALL_RPATH_USE_LINK_PATH ON)

set(exported ${targets})
set(plain ${targets})
list(FILTER exported EXCLUDE REGEX "^lamella-(run|opt)$")
list(REMOVE_ITEM plain ${exported})
install(TARGETS ${plain} COMPONENT programs)
install(TARGETS ${exported} EXPORT Lamella
        RUNTIME COMPONENT programs
        LIBRARY COMPONENT programs NAMELINK_COMPONENT development
        ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${headers} TYPE INCLUDE COMPONENT development)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Lamella)
write_basic_package_version_file(LamellaConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT Lamella NAMESPACE Lamella:: FILE LamellaTargets.cmake DESTINATION ${package} COMPONENT development)
install(FILES cmake/LamellaConfig.cmake cmake/LamellaModel.cmake ${PROJECT_BINARY_DIR}/LamellaConfigVersion.cmake
        DESTINATION ${package} COMPONENT development)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME lamella)
set(CPACK_PACKAGE_CONTACT "The Lamella project")
set(CPACK_PACKAGE_DESCRIPTION "The commands, the C++ library and the runtime, with their headers and CMake package.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME lamella-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libtbb-dev) # the runtime is a static library
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS graphviz)
include(CPack)
