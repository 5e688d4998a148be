lamella_library(LamellaRuntime)
target_include_directories(LamellaRuntime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(LamellaRuntime PRIVATE TBB::tbb ${CMAKE_DL_LIBS})
