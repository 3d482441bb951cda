add_executable(ulphound-faulty aliasing.cpp arguments.cpp backend.cpp call.cpp dispatch.cpp fusion.cpp gradients.cpp
                               indexing.cpp layouts.cpp loops.cpp main.cpp models.cpp numbers.cpp precision.cpp
                               sizes.cpp state.cpp tape.cpp windows.cpp)
# The op table has the gradient rules, which the faults of a tape need.
target_link_libraries(ulphound-faulty PRIVATE ulphound_eigen ulphound_table)
# The arithmetic is eigen's, so -O2 would only lengthen the build.
target_compile_options(ulphound-faulty PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
