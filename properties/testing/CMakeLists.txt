# The tests of a user's tests, and the manual's examples. They are a program apart, which starts itself as a worker.
add_executable(ulphound-testing faults.cpp requirements.cpp rerun.cpp)
target_include_directories(ulphound-testing PRIVATE ..)
target_link_libraries(ulphound-testing PRIVATE ulphound::compiled ulphound_warnings Catch2::Catch2WithMain rapidcheck)
target_compile_definitions(ulphound-testing PRIVATE ULPHOUND_PROGRAM="$<TARGET_FILE:ulphound_cli>")
target_compile_options(ulphound-testing PRIVATE -O0)
add_dependencies(ulphound-testing ulphound_cli)
foreach(suite testing gdb)
  add_test(NAME unit/${suite} COMMAND ulphound-testing "[${suite}]")
  set_tests_properties(unit/${suite} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS smoke
                       ENVIRONMENT "RC_PARAMS=seed=1;ULPHOUND_SEED=;ULPHOUND_CASES=")
endforeach()

set(folders $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
add_test(NAME misuse COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/misuse.sh ${CMAKE_CXX_COMPILER}
                             -I${PROJECT_SOURCE_DIR}/include "$<$<BOOL:${folders}>:-I$<JOIN:${folders},;-I>>"
         COMMAND_EXPAND_LISTS)
add_test(NAME snippets COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/snippets.cmake)

set(examples convolution paged_attention packed_weights backend)
file(STRINGS /proc/cpuinfo has_avx2 REGEX " avx2" LIMIT_COUNT 1)
if(has_avx2)
  list(APPEND examples avx2)
else()
  add_test(NAME row-max-test COMMAND sh -c "echo 'skipped: this CPU has no AVX2'; exit 77")
  set_tests_properties(row-max-test PROPERTIES SKIP_RETURN_CODE 77)
endif()
link_libraries(ulphound_warnings)
add_compile_options(-O0)
foreach(example IN LISTS examples)
  add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples/${example} ${example})
endforeach()
