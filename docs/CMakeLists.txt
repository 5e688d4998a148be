# The reference pages of the dialect and the passes, from their definitions.
add_custom_target(reference ALL)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/reference)
lamella_tablegen(reference ../dialect/Ops.td reference/dialect.md=-gen-dialect-doc=-dialect=lamella)
lamella_tablegen(reference ../passes/Passes.td reference/passes.md=-gen-pass-doc)
