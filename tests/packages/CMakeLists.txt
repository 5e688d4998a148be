# A user's project, which scripts/check-packages builds against each kind of package.
cmake_minimum_required(VERSION 3.25)
project(App C CXX)

if(LAMELLA_URL)
  include(FetchContent)
  # Cloning removes the build's folder, so it is made again.
  FetchContent_Declare(Lamella GIT_REPOSITORY ${LAMELLA_URL} GIT_TAG HEAD
                       SOURCE_DIR ${LAMELLA_FOLDER} BINARY_DIR ${LAMELLA_FOLDER}/build
                       PATCH_COMMAND ${CMAKE_COMMAND} -E make_directory build)
  FetchContent_MakeAvailable(Lamella)
else()
  find_package(Lamella 0.1 REQUIRED)
endif()

add_executable(compiler compiler.cc)
target_link_libraries(compiler PRIVATE Lamella::Lamella)

add_executable(runtime runtime.cc)
target_link_libraries(runtime PRIVATE Lamella::Runtime)
add_custom_command(TARGET runtime POST_BUILD COMMAND Lamella::Program compile ${PROJECT_SOURCE_DIR}/model.yaml -o model.so)

add_executable(embedded embedded.c)
lamella_add_model(embedded model.yaml)
