add_library(ulphound_eigen STATIC backend.cpp arithmetic.cpp call.cpp functions.cpp movement.cpp ordering.cpp
                                  products.cpp reductions.cpp)
target_link_libraries(ulphound_eigen PUBLIC ulphound::backend ulphound_warnings PRIVATE Eigen3::Eigen)
target_include_directories(ulphound_eigen INTERFACE ..)

add_executable(ulphound-eigen main.cpp)
target_link_libraries(ulphound-eigen PRIVATE ulphound_eigen)
