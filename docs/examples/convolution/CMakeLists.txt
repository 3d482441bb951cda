add_executable(my-test test.cpp)
target_link_libraries(my-test PRIVATE ulphound::compiled Catch2::Catch2WithMain)
add_test(NAME my-test COMMAND my-test)
