add_executable(ulphound-faulty backend.cpp call.cpp dispatch.cpp fusion.cpp layouts.cpp loops.cpp main.cpp numbers.cpp
                               precision.cpp sizes.cpp state.cpp windows.cpp)
target_link_libraries(ulphound-faulty PRIVATE ulphound_eigen)
# The arithmetic is eigen's, so -O2 would only lengthen the build.
target_compile_options(ulphound-faulty PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
