# What find_package(ulphound) reads. With no components, it gives `backend` and `engine`.
#
#   backend   ulphound::backend, ulphound::cli and ulphound_add_tests; it needs only fmt
#   engine    ulphound::ulphound and ulphound::compiled
#   cuda      ulphound::cuda and ulphound::cuda_device, if they were built
include(CMakeFindDependencyMacro)

set(_ulphound_wanted ${ulphound_FIND_COMPONENTS})
if(NOT _ulphound_wanted)
  set(_ulphound_wanted engine)
endif()
foreach(_ulphound_part IN LISTS _ulphound_wanted)
  if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/${_ulphound_part}-targets.cmake)
    set(ulphound_${_ulphound_part}_FOUND TRUE)
  elseif(ulphound_FIND_REQUIRED_${_ulphound_part})
    set(ulphound_FOUND FALSE)
    set(ulphound_NOT_FOUND_MESSAGE "This ulphound has no component '${_ulphound_part}'.")
    return()
  endif()
endforeach()

find_dependency(Threads)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/backend-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/cli-targets.cmake OPTIONAL)
include(${CMAKE_CURRENT_LIST_DIR}/add_tests.cmake)

if(ulphound_engine_FOUND)
  find_dependency(Eigen3 NO_MODULE)
  find_dependency(nlohmann_json)
  include(${CMAKE_CURRENT_LIST_DIR}/engine-targets.cmake)
  include(${CMAKE_CURRENT_LIST_DIR}/compiled.cmake)
endif()

if(ulphound_cuda_FOUND)
  find_dependency(CUDAToolkit)
  include(${CMAKE_CURRENT_LIST_DIR}/cuda-targets.cmake)
endif()
