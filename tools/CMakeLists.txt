find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(LamellaTools STATIC ${sources})
lamella_common_settings(LamellaTools)
target_compile_definitions(LamellaTools PUBLIC LAMELLA_VERSION="${PROJECT_VERSION}")
target_link_libraries(LamellaTools PUBLIC LamellaRuntime CLI11::CLI11)
target_compile_options(LamellaTools PRIVATE -Os -ffunction-sections)

lamella_executable(lamella-run LamellaRun.cpp)
target_link_libraries(lamella-run PRIVATE LamellaTools)
target_compile_options(lamella-run PRIVATE -Oz) # most of it is CLI11
target_link_options(lamella-run PRIVATE LINKER:--gc-sections)
if(NOT LAMELLA_COMPILER)
  return()
endif()

find_package(nlohmann_json REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS lamella/*.cpp)
lamella_executable(lamella-cli ${sources})
set_target_properties(lamella-cli PROPERTIES OUTPUT_NAME lamella)
lamella_export(lamella-cli Program)
target_include_directories(lamella-cli SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(lamella-cli PRIVATE Lamella LamellaTools LLVM nlohmann_json::nlohmann_json)
# Nothing in it is hot, and optimising CLI11's templates would be the longest step of the build.
set_source_files_properties(lamella/Main.cpp PROPERTIES COMPILE_OPTIONS -O0)

lamella_executable(lamella-opt LamellaOpt.cpp)
lamella_use_mlir(lamella-opt)
target_link_libraries(lamella-opt PRIVATE LamellaPasses)
