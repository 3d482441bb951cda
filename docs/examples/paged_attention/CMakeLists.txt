add_executable(paged-attention-test main.cpp)
target_link_libraries(paged-attention-test PRIVATE ulphound::compiled)
add_test(NAME paged-attention-test COMMAND paged-attention-test)
