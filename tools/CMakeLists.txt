find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS lamella/*.cpp)
lamella_executable(lamella-cli ${sources})
set_target_properties(lamella-cli PROPERTIES OUTPUT_NAME lamella)
target_compile_definitions(lamella-cli PRIVATE LAMELLA_VERSION="${PROJECT_VERSION}")
target_link_libraries(lamella-cli PRIVATE Lamella CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing in it is hot, and optimising CLI11's templates would be the longest step of the build.
set_source_files_properties(lamella/Main.cpp PROPERTIES COMPILE_OPTIONS -O0)

lamella_executable(lamella-opt LamellaOpt.cpp)
lamella_use_mlir(lamella-opt)
target_link_libraries(lamella-opt PRIVATE LamellaPasses)
