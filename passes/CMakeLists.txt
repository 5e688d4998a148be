lamella_library(LamellaPasses STATIC)
lamella_use_mlir(LamellaPasses)
lamella_tablegen(LamellaPasses Passes.td "Passes.h.inc=-gen-pass-decls=-name=Lamella")
target_link_libraries(LamellaPasses PUBLIC LamellaDialect)
