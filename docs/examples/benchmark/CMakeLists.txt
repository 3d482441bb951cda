add_executable(my-benchmarks main.cpp)
target_link_libraries(my-benchmarks PRIVATE ulphound::ulphound benchmark::benchmark)
