# Backend `cudnn`, with each call that needs a device sent to its wrapper in device.cpp.
add_library(emulated_device STATIC attention.cpp device.cpp operations.cpp)
target_link_libraries(emulated_device PUBLIC ulphound_cudnn)
add_executable(emulated-cudnn ${PROJECT_SOURCE_DIR}/backends/cudnn/device_main.cpp)
target_link_libraries(emulated-cudnn PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,emulated_device>")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS device.cpp)
file(READ device.cpp source)
string(REGEX MATCHALL "__wrap_[A-Za-z]+" wrappers "${source}")
list(TRANSFORM wrappers REPLACE "__wrap_" "-Wl,--wrap=")
target_link_options(emulated-cudnn PRIVATE ${wrappers})

# The same device goes under an exported program by this script, which takes a compiler's arguments.
set(words ${wrappers} $<TARGET_FILE:emulated_device> -ldl -pthread)
foreach(folder ${CUDNN_INCLUDE_DIR} ${CUBLASLT_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  list(APPEND words -isystem ${folder})
endforeach()
foreach(library ${CUDNN_LIBRARY} ${CUBLASLT_LIBRARY} $<TARGET_FILE:CUDA::cudart> $<TARGET_FILE:fmt::fmt>)
  list(APPEND words ${library} -Wl,-rpath,$<PATH:GET_PARENT_PATH,${library}>)
endforeach()
list(JOIN words "' '" words)
file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/emulated-cudnn-c++
     CONTENT "#!/bin/sh\nexec '${CMAKE_CXX_COMPILER}' ${CMAKE_CXX_FLAGS} \"$@\" '${words}'\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# The tests are declared later, and not at all without Catch2.
function(build_emulated_cudnn_for_tests)
  if(TARGET ulphound-properties)
    add_dependencies(ulphound-properties emulated-cudnn)
  endif()
endfunction()
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL build_emulated_cudnn_for_tests)
