# Python wheels have only the versioned names of their libraries.
set(wheels cudnn nvidia/cudnn cublas nvidia/cublas cu13 nvidia/cu13)
list(TRANSFORM wheels APPEND /include OUTPUT_VARIABLE wheel_includes)
list(TRANSFORM wheels APPEND /lib OUTPUT_VARIABLE wheel_libraries)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES ${wheel_includes})
find_path(CUBLASLT_INCLUDE_DIR cublasLt.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES ${wheel_includes})
find_library(CUDNN_LIBRARY NAMES libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES ${wheel_libraries})
find_library(CUBLASLT_LIBRARY NAMES libcublasLt.so.${CUDAToolkit_VERSION_MAJOR} HINTS ${CUDAToolkit_LIBRARY_DIR}
             PATH_SUFFIXES ${wheel_libraries})

# Device descriptions came with 9.8.
if(CUDNN_INCLUDE_DIR)
  file(STRINGS ${CUDNN_INCLUDE_DIR}/cudnn_graph.h describes_devices REGEX CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
endif()
if(NOT describes_devices OR NOT CUDNN_LIBRARY OR NOT CUBLASLT_INCLUDE_DIR OR NOT CUBLASLT_LIBRARY)
  message(STATUS "ulphound: cuDNN 9.8 or later, or cuBLASLt, was not found, so the cudnn backends are off")
  return()
endif()

# NVIDIA's front end is only headers. Its wheel has them in site-packages/include, and ci/setup.sh installs that.
file(GLOB installed ${PROJECT_SOURCE_DIR}/.deps/cudnn-frontend/lib/python*/site-packages/include)
find_path(CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend_version.h HINTS ${installed})
set(front_end_version 0)
if(CUDNN_FRONTEND_INCLUDE_DIR)
  file(STRINGS ${CUDNN_FRONTEND_INCLUDE_DIR}/cudnn_frontend_version.h front_end_version REGEX "_VERSION [0-9]+$")
  list(TRANSFORM front_end_version REPLACE "^.* " "")
  list(JOIN front_end_version . front_end_version)
endif()
if(front_end_version VERSION_LESS 1.35)
  message(STATUS "ulphound: cuDNN's front end 1.35 or later was not found, so the cudnn backends are off. Install the "
                 "wheel nvidia-cudnn-frontend, and put its site-packages on CMAKE_PREFIX_PATH")
  unset(CUDNN_FRONTEND_INCLUDE_DIR CACHE)
  return()
endif()

# The adapter only describes work to the library, so -O2 would only lengthen the build.
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O1>)

add_library(ulphound_cudnn STATIC api.cpp attention.cpp backend.cpp blas.cpp contracts.cpp convolution.cpp domains.cpp
                                  enumerators.cpp fusion.cpp library.cpp matmul.cpp norms.cpp operation_graph.cpp
                                  plan.cpp pointwise.cpp pool_gradient.cpp pooling.cpp probe.cpp recording.cpp
                                  reductions.cpp shapes.cpp transcript.cpp view.cpp)
# The front end compiles much sooner unoptimised, and an edit elsewhere should not compile it again.
set_source_files_properties(operation_graph.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
target_include_directories(ulphound_cudnn SYSTEM PRIVATE ${CUDNN_FRONTEND_INCLUDE_DIR})
target_include_directories(ulphound_cudnn SYSTEM PUBLIC ${CUDNN_INCLUDE_DIR} ${CUBLASLT_INCLUDE_DIR})
target_link_libraries(ulphound_cudnn PUBLIC ulphound::cuda_device ulphound_warnings ${CUDNN_LIBRARY} ${CUBLASLT_LIBRARY}
                                            ${CMAKE_DL_LIBS})

add_executable(ulphound-cudnn device_main.cpp)
target_link_libraries(ulphound-cudnn PRIVATE ulphound_cudnn)

add_executable(ulphound-cudnn-plan plan_main.cpp)
target_link_libraries(ulphound-cudnn-plan PRIVATE ulphound_cudnn)

file(READ h100.json description)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS h100.json)
find_file(CUDA_DRIVER_STUB stubs/libcuda.so HINTS ${CUDAToolkit_LIBRARY_DIR} NO_DEFAULT_PATH)
file(CONFIGURE OUTPUT generated/built_in.hpp @ONLY CONTENT [[
// What CMake builds in, for planning with no device and for exported programs.
#pragma once

namespace ulphound::cudnn {

inline constexpr const char* built_in_description = R"(@description@)";
inline constexpr const char* driver_stub = R"(@CUDA_DRIVER_STUB@)";
inline constexpr const char* cudnn_include = R"(@CUDNN_INCLUDE_DIR@)";
inline constexpr const char* cublaslt_include = R"(@CUBLASLT_INCLUDE_DIR@)";

}  // namespace ulphound::cudnn
]])

# An exported program calls each enumerator by the name that these headers give it.
find_file(CUDA_LIBRARY_TYPES library_types.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
set(prefixes CUDNN CUBLASLT_MATMUL_DESC CUBLASLT_MATMUL_PREF CUBLASLT_MATRIX_LAYOUT CUBLASLT_EPILOGUE CUBLAS_OP
             CUBLAS_COMPUTE CUDA_R)
list(JOIN prefixes "|" prefixes)
set(name "(${prefixes})_[A-Za-z0-9_]+( +CUDNN_DEPRECATED_ENUM)?")
set(enumerators)
foreach(header ${CUDNN_INCLUDE_DIR}/cudnn_graph.h ${CUBLASLT_INCLUDE_DIR}/cublasLt.h
               ${CUBLASLT_INCLUDE_DIR}/cublas_api.h ${CUDA_LIBRARY_TYPES})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX MATCHALL "\n +${name} *[=,\n]|[{,] +${name} *= " found "${text}")
  list(APPEND enumerators ${found})
endforeach()
list(TRANSFORM enumerators REPLACE "^. +([A-Za-z0-9_]+).*$" "{\\1, \"\\1\"},\n")
string(JOIN "" enumerators ${enumerators})
file(CONFIGURE OUTPUT generated/enumerators.inc @ONLY CONTENT "@enumerators@")
target_include_directories(ulphound_cudnn PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated)

if(ULPHOUND_BUILD_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/properties/cudnn/emulator emulator)
endif()
