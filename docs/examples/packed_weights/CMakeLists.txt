add_executable(packed-weights-test main.cpp)
target_link_libraries(packed-weights-test PRIVATE ulphound::compiled rapidcheck)
add_test(NAME packed-weights-test COMMAND packed-weights-test)
set_tests_properties(packed-weights-test PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=500")
