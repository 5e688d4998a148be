lamella_executable(example-upsample Upsample.cpp)
target_link_libraries(example-upsample PRIVATE Lamella)

lamella_executable(example-denoise Denoise.cpp)
target_link_libraries(example-denoise PRIVATE Lamella)
