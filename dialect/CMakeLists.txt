lamella_library(LamellaDialect STATIC)
lamella_use_mlir(LamellaDialect)
target_link_libraries(LamellaDialect PUBLIC LamellaRuntime)
lamella_tablegen(LamellaDialect Ops.td
  Dialect.h.inc=-gen-dialect-decls Dialect.cpp.inc=-gen-dialect-defs
  Ops.h.inc=-gen-op-decls Ops.cpp.inc=-gen-op-defs)
lamella_tablegen(LamellaDialect Attributes.td
  Enums.h.inc=-gen-enum-decls Enums.cpp.inc=-gen-enum-defs
  Attributes.h.inc=-gen-attrdef-decls Attributes.cpp.inc=-gen-attrdef-defs)
lamella_tablegen(LamellaDialect Base.td
  Interfaces.h.inc=-gen-op-interface-decls Interfaces.cpp.inc=-gen-op-interface-defs)
