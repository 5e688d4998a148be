lamella_library(LamellaRuntime STATIC)
lamella_export(LamellaRuntime Runtime)
target_link_libraries(LamellaRuntime PRIVATE TBB::tbb ${CMAKE_DL_LIBS})
