add_executable(my-cuda-worker worker.cpp)
target_link_libraries(my-cuda-worker PRIVATE ulphound::cuda)
add_custom_command(TARGET my-cuda-worker POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                   ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu $<TARGET_FILE_DIR:my-cuda-worker>/kernels.cu)
