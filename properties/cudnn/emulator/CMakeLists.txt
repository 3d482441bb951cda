# Backend `cudnn`, with each call that needs a device sent to its wrapper in device.cpp.
add_executable(emulated-cudnn device.cpp operations.cpp ${PROJECT_SOURCE_DIR}/backends/cudnn/device_main.cpp)
target_link_libraries(emulated-cudnn PRIVATE ulphound_cudnn)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS device.cpp)
file(READ device.cpp source)
string(REGEX MATCHALL "__wrap_[A-Za-z]+" wrappers "${source}")
list(TRANSFORM wrappers REPLACE "__wrap_" "LINKER:--wrap=")
target_link_options(emulated-cudnn PRIVATE ${wrappers})

# The tests are declared later, and not at all without Catch2.
function(build_emulated_cudnn_for_tests)
  if(TARGET ulphound-properties)
    add_dependencies(ulphound-properties emulated-cudnn)
  endif()
endfunction()
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL build_emulated_cudnn_for_tests)
