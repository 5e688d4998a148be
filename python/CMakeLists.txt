find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The build folder holds the package as the wheel does, so PYTHONPATH=build/python imports it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/lamella)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/lamella lamella/*.py lamella/py.typed)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/lamella/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)

add_custom_target(python ALL DEPENDS lamella-cli)

function(lamella_python_module name)
  set(target python-${name})
  nanobind_add_module(${target} NB_SUPPRESS_WARNINGS NB_DOMAIN lamella ${ARGN})
  lamella_common_settings(${target})
  target_link_libraries(${target} PRIVATE Lamella)
  target_compile_definitions(${target} PRIVATE LAMELLA_VERSION="${PROJECT_VERSION}")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${package}
                        INSTALL_RPATH $ORIGIN/lib INSTALL_RPATH_USE_LINK_PATH ON)
  nanobind_add_stub(${target}-stub MODULE lamella.${name} OUTPUT ${package}/${name}.pyi
                    PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS python-_core python-ops)
  add_dependencies(python ${target}-stub)
  install(TARGETS ${target} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
  install(FILES ${package}/${name}.pyi DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

lamella_python_module(_core native/Core.cpp)
lamella_python_module(ops native/Ops.cpp)
