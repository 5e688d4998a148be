# These are built only when `benchmarks/run` asks for them.
function(lamella_benchmark name)
  lamella_executable(benchmark-${name} EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(benchmark-${name} PRIVATE Lamella TBB::tbb)
  target_compile_options(benchmark-${name} PRIVATE -march=native -ffp-contract=fast)
endfunction()

lamella_benchmark(call Call.cpp)
lamella_benchmark(latency Latency.cpp)
lamella_benchmark(sizes Sizes.cpp)
lamella_benchmark(peak Peak.cpp Machine.cpp)

set(LAMELLA_ONEDNN_PREFIX "" CACHE PATH "Where oneDNN is installed, for the comparisons with it")
function(lamella_onednn_benchmark name)
  lamella_benchmark(${name} ${ARGN})
  # Last, so that the prefix's other packages hide none of the system's headers.
  target_compile_options(benchmark-${name} PRIVATE -idirafter ${LAMELLA_ONEDNN_PREFIX}/include)
  # oneDNN needs the prefix's newer C++ library, which the program finds there when it runs.
  set(libraries ${LAMELLA_ONEDNN_PREFIX}/lib)
  target_link_options(benchmark-${name} PRIVATE
                      LINKER:${libraries}/libdnnl.so,--allow-shlib-undefined,-rpath,${libraries})
endfunction()

if(LAMELLA_ONEDNN_PREFIX)
  lamella_onednn_benchmark(primitives onednn/Primitives.cpp Machine.cpp)
  lamella_onednn_benchmark(backward onednn/Backward.cpp)
endif()
