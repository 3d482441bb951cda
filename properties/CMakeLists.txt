# Saved cases and whole commands need no test framework.
file(GLOB onednn_faults CONFIGURE_DEPENDS cases/onednn-faults/*.ulp)
file(GLOB onednn_clean CONFIGURE_DEPENDS cases/onednn-clean/*.ulp)
foreach(file IN LISTS onednn_faults onednn_clean)
  cmake_path(GET file STEM stem)
  if(file IN_LIST onednn_faults)
    set(expected fault 3.13.4)
  else()
    set(expected clean)
  endif()
  add_test(NAME onednn/${stem}
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cases/expect.sh $<TARGET_FILE:ulphound_cli> onednn ${file} ${expected})
  set_tests_properties(onednn/${stem} PROPERTIES SKIP_RETURN_CODE 77 LABELS smoke)
endforeach()

add_subdirectory(ggml)

add_test(NAME eigen/campaign COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cli/clean_campaign.sh $<TARGET_FILE:ulphound_cli>)
add_test(NAME layering COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/include/ulphound
                               -P ${CMAKE_CURRENT_SOURCE_DIR}/layering/includes.cmake)
set_tests_properties(eigen/campaign layering PROPERTIES LABELS smoke)

add_test(NAME onnx/node-tests COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/onnx/node_tests.sh $<TARGET_FILE:ulphound_cli>)
set_tests_properties(onnx/node-tests PROPERTIES SKIP_RETURN_CODE 77 LABELS smoke)

foreach(part workers front-end)
  add_test(NAME python/${part} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cli/python.sh ${PROJECT_BINARY_DIR} ${part})
  set_tests_properties(python/${part} PROPERTIES SKIP_RETURN_CODE 77 COST 100)
endforeach()

add_test(NAME kills COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cli/kills.sh $<TARGET_FILE:ulphound_cli>)
set_tests_properties(kills PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)

find_program(PYTHON3 python3)
if(PYTHON3)
  set(report_test ${PYTHON3} -B ${CMAKE_CURRENT_SOURCE_DIR}/cli/report.py $<TARGET_FILE:ulphound_cli>)
  add_test(NAME report/command COMMAND ${report_test} Command)
  add_test(NAME report/page COMMAND ${report_test} Page)
  set_tests_properties(report/page PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()

find_package(Catch2 QUIET)
find_package(rapidcheck QUIET)
if(NOT Catch2_FOUND OR NOT rapidcheck_FOUND)
  message(STATUS "ulphound: Catch2 or RapidCheck was not found, so the unit tests are off")
  return()
endif()

foreach(kind misbehaving subtle)
  add_executable(${kind}-worker support/${kind}_worker.cpp)
  target_link_libraries(${kind}-worker PRIVATE ulphound_eigen)
  target_compile_options(${kind}-worker PRIVATE -Og)
endforeach()

add_executable(own-op-worker support/own_op_worker.cpp)
target_link_libraries(own-op-worker PRIVATE ulphound_compiled_core ulphound_warnings)
target_compile_options(own-op-worker PRIVATE -O0)

set(suites core io numeric oracle rules generate shrink mutate backend run triage model campaign repro bench report cli faulty onednn)
if(TARGET ulphound_onnx)
  list(APPEND suites onnx)
endif()
set(sources support/main.cpp support/support.cpp)
foreach(suite IN LISTS suites)
  file(GLOB files CONFIGURE_DEPENDS ${suite}/*.cpp)
  list(APPEND sources ${files})
  add_test(NAME unit/${suite} COMMAND ulphound-properties "[${suite}]")
  set_tests_properties(unit/${suite} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
set_tests_properties(unit/generate unit/mutate unit/onednn PROPERTIES LABELS smoke)

foreach(suite bench-command onednn-causes)
  add_test(NAME unit/${suite} COMMAND ulphound-properties "[${suite}]")
  set_tests_properties(unit/${suite} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

# These need the CUDA Toolkit, and the last two a GPU as well. Each skips, with the reason, where that is missing.
file(GLOB files CONFIGURE_DEPENDS cuda/*.cpp cudnn/*.cpp)
list(APPEND sources ${files})
foreach(suite cuda cuda-compile cuda-planted cuda-own cuda-double cudnn cuda-device cudnn-device)
  add_test(NAME unit/${suite} COMMAND ulphound-properties "[${suite}]")
  set_tests_properties(unit/${suite} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS cuda
                                                ENVIRONMENT ULPHOUND_CACHE=${PROJECT_BINARY_DIR}/cache)
endforeach()
set_tests_properties(unit/cuda-device unit/cudnn-device PROPERTIES LABELS gpu)

add_executable(ulphound-properties ${sources})
# ONNX's parser has names that clash with the other tests' macros and namespaces.
set_source_files_properties(onnx/expansions.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(ulphound-properties PRIVATE .)
target_link_libraries(ulphound-properties PRIVATE ulphound_table ulphound_eigen Catch2::Catch2 rapidcheck)
target_link_libraries(ulphound-properties PRIVATE $<TARGET_NAME_IF_EXISTS:ulphound_onnx>)
target_compile_definitions(ulphound-properties PRIVATE ULPHOUND_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests run in seconds either way, and compile much sooner so.
target_compile_options(ulphound-properties PRIVATE -Og)
add_dependencies(ulphound-properties ulphound_programs misbehaving-worker own-op-worker subtle-worker)

if(TARGET ulphound::cuda)
  add_subdirectory(../docs/examples/cuda examples/cuda)
  add_executable(cu-file-worker support/cu_file_worker.cpp)
  target_link_libraries(cu-file-worker PRIVATE ulphound::cuda ulphound_warnings)
  add_subdirectory(cuda/double)
  foreach(worker my-cuda-worker cu-file-worker)
    target_compile_options(${worker} PRIVATE -O0)
    add_dependencies(ulphound-properties ${worker})
  endforeach()
endif()

# CUDA's conversions of the 8-bit floats are plain C++, and need no device.
find_path(CUDA_FP8_INCLUDE_DIR cuda_fp8.h PATHS /usr/local/cuda/include)
if(CUDA_FP8_INCLUDE_DIR)
  set_source_files_properties(core/fp8.cpp PROPERTIES COMPILE_OPTIONS -isystem${CUDA_FP8_INCLUDE_DIR})
endif()
add_test(NAME unit/fp8 COMMAND ulphound-properties "[fp8]")
set_tests_properties(unit/fp8 PROPERTIES SKIP_RETURN_CODE 77)

# Most campaigns here test the plumbing, which small cases do as well. Those that need large ones ask for them.
get_directory_property(tests TESTS)
set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT ULPHOUND_EFFORT=0)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set_tests_properties(${tests} PROPERTIES TIMEOUT 3600)
endif()

add_subdirectory(testing)
