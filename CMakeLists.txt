cmake_minimum_required(VERSION 3.25)
project(ulphound VERSION 0.1.0 DESCRIPTION "Differential testing for tensor backends" LANGUAGES CXX)

option(ULPHOUND_BUILD_PROGRAMS "Build the ulphound command and the backends" ${PROJECT_IS_TOP_LEVEL})
option(ULPHOUND_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ULPHOUND_WARNINGS_AS_ERRORS "Fail on any warning in ulphound's own code" OFF)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)

# All that a backend needs: core/, graph/, ops/ and backend/.
add_library(ulphound_backend INTERFACE)
add_library(ulphound::backend ALIAS ulphound_backend)
target_include_directories(ulphound_backend INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(ulphound_backend INTERFACE cxx_std_20)
target_link_libraries(ulphound_backend INTERFACE fmt::fmt Threads::Threads)

add_library(ulphound INTERFACE)
add_library(ulphound::ulphound ALIAS ulphound)
target_link_libraries(ulphound INTERFACE ulphound::backend Eigen3::Eigen nlohmann_json::nlohmann_json)

if(NOT ULPHOUND_BUILD_PROGRAMS)
  return()
endif()

include(ci/cmake/own_build.cmake)
include(ci/cmake/onnx.cmake)
find_package(CLI11 REQUIRED)
add_subdirectory(fuzz)
add_subdirectory(backends/eigen)
add_subdirectory(backends/faulty)
add_subdirectory(backends/onednn)

add_custom_target(ulphound_programs)
foreach(program ulphound_cli ulphound-eigen ulphound-faulty ulphound-onednn)
  if(TARGET ${program})
    add_dependencies(ulphound_programs ${program})
  endif()
endforeach()

if(ULPHOUND_BUILD_TESTS)
  enable_testing()
  add_subdirectory(properties)
endif()
