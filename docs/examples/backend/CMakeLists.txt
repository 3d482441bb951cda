add_executable(my-worker worker.cpp)
target_link_libraries(my-worker PRIVATE ulphound::backend)
ulphound_add_tests(my-worker SEED 1 CASES 2000)
