# Programs that measure. They are outside `all`: build the target ulphound_benchmarks.
add_custom_target(ulphound_benchmarks)

# A target that is added here, or by a file that is included here, is built with the others.
function(gather_benchmarks)
  get_directory_property(programs BUILDSYSTEM_TARGETS)
  list(REMOVE_ITEM programs ulphound_benchmarks)
  if(programs)
    add_dependencies(ulphound_benchmarks ${programs})
  endif()
endfunction()

include(${CMAKE_CURRENT_SOURCE_DIR}/bare_onednn.cmake OPTIONAL)
if(benchmark_FOUND)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/harness.cpp)
    add_executable(ulphound-harness-bench harness.cpp)
    target_link_libraries(ulphound-harness-bench PRIVATE ulphound_table ulphound_eigen benchmark::benchmark)
  endif()
  add_subdirectory(../docs/examples/benchmark examples/benchmark)
  add_dependencies(ulphound_benchmarks my-benchmarks)
endif()
gather_benchmarks()

add_subdirectory(planted)
