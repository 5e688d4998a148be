lamella_library(LamellaRuntime STATIC)
lamella_export(LamellaRuntime Runtime)
target_link_libraries(LamellaRuntime PRIVATE TBB::tbb ${CMAKE_DL_LIBS})
target_compile_options(LamellaRuntime PRIVATE -ffunction-sections) # so that a program can drop what it never calls
set_source_files_properties(Safetensors.cpp PROPERTIES COMPILE_OPTIONS -Os) # most of it is the JSON parser
