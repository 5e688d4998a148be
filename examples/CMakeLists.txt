lamella_executable(example-upsample Upsample.cpp)
target_link_libraries(example-upsample PRIVATE Lamella)
