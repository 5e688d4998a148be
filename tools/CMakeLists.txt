lamella_executable(lamella-opt LamellaOpt.cpp)
lamella_use_mlir(lamella-opt)
target_link_libraries(lamella-opt PRIVATE LamellaPasses)
