# A double of the CUDA runtime. A program that links these objects calls them in place of libcudart's functions.
add_library(cuda_double OBJECT driver.cpp kernels.cpp memory.cpp runtime.cpp)
target_include_directories(cuda_double PRIVATE ${PROJECT_SOURCE_DIR}/backends/cuda)
target_link_libraries(cuda_double PUBLIC ulphound::cuda ulphound_warnings PRIVATE CUDA::nvrtc ${CMAKE_DL_LIBS})

# Backend `cuda`, from the very objects of ulphound-cuda.
add_executable(cuda-on-double ${PROJECT_SOURCE_DIR}/backends/cuda/library/main.cpp)
target_compile_definitions(cuda-on-double PRIVATE ULPHOUND_MODE=device)
target_link_libraries(cuda-on-double PRIVATE cuda_double ulphound_cuda_library)

add_executable(slipping-worker slipping_worker.cpp)
target_link_libraries(slipping-worker PRIVATE cuda_double)

foreach(target cuda_double slipping-worker)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
add_dependencies(ulphound-properties cuda-on-double slipping-worker)
