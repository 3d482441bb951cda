# Compares our timings of oneDNN with a bare loop. Without OpenMP, the two could not be given the same threads.
find_package(OpenMP QUIET COMPONENTS CXX)
if(TARGET ulphound-onednn AND OpenMP_CXX_FOUND)
  add_executable(ulphound-bare-onednn ${CMAKE_CURRENT_LIST_DIR}/bare_onednn.cpp)
  target_include_directories(ulphound-bare-onednn SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
  target_link_libraries(ulphound-bare-onednn PRIVATE ulphound_table ulphound_warnings ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
  add_dependencies(ulphound-bare-onednn ulphound-onednn)
endif()
