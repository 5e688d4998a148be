# lamella_add_model(TARGET MODEL [NAME name] [CPU cpu] [OPTIONS option...] [DEPENDS file...])
#
# Compiles a model into TARGET, whose sources can then include "name.h". The name is by default the model file's.
# OPTIONS go to `lamella compile`, and DEPENDS lists what else the model reads, such as its weights.
#
# It runs the program that LAMELLA_EXECUTABLE names, or else the one that this package installed or builds.
function(lamella_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "NAME;CPU" "OPTIONS;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "lamella_add_model: expected NAME, CPU, OPTIONS or DEPENDS, found ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(LAMELLA_EXECUTABLE)
    set(compiler ${LAMELLA_EXECUTABLE})
  elseif(TARGET Lamella::Program)
    set(compiler Lamella::Program)
  else()
    message(FATAL_ERROR "lamella_add_model: set LAMELLA_EXECUTABLE to the path of the lamella program")
  endif()
  if(arg_CPU)
    list(APPEND arg_OPTIONS --cpu ${arg_CPU})
  elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "lamella_add_model: name a CPU when cross-compiling, as in CPU neoverse-n1")
  endif()
  cmake_path(ABSOLUTE_PATH model)
  if(NOT arg_NAME)
    cmake_path(GET model STEM LAST_ONLY arg_NAME)
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}-models)
  set(outputs ${folder}/${arg_NAME}.o ${folder}/${arg_NAME}.h)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${compiler} compile ${model} ${arg_OPTIONS} -o ${folder}/${arg_NAME}.o
    DEPENDS ${compiler} ${model} ${arg_DEPENDS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Compiling the model ${arg_NAME}"
    VERBATIM)
  target_sources(${target} PRIVATE ${outputs})
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
