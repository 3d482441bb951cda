# A project of its own. Configure it with -DWITH_THE_FAULT=ON to see the tests fail.
cmake_minimum_required(VERSION 3.25)
project(row_max LANGUAGES CXX)
enable_testing()
option(WITH_THE_FAULT "Build row_max as it was first written" OFF)
set(ULPHOUND_GIT_URL "" CACHE STRING "Where to fetch ulphound from, in place of an installed one")

if(ULPHOUND_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(ulphound GIT_REPOSITORY ${ULPHOUND_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(ulphound)
elseif(NOT TARGET ulphound::ulphound)
  find_package(ulphound REQUIRED)
endif()
find_package(Catch2 REQUIRED)

add_library(row_max STATIC row_max.cpp)
target_compile_options(row_max PRIVATE -mavx2)
target_compile_definitions(row_max PRIVATE $<$<BOOL:${WITH_THE_FAULT}>:WITH_THE_FAULT>)

add_executable(row-max-test test.cpp)
target_link_libraries(row-max-test PRIVATE row_max ulphound::compiled Catch2::Catch2WithMain)
add_test(NAME row-max-test COMMAND row-max-test)

add_executable(row-max-worker worker.cpp)
target_link_libraries(row-max-worker PRIVATE row_max ulphound::backend)
ulphound_add_tests(row-max-worker SEED 1 CASES 2000 SAVED cases ARGS --ops reduce_max --nodes 1)
