add_library(ulphound_table STATIC table.cpp)
target_link_libraries(ulphound_table PUBLIC ulphound::ulphound ulphound_warnings)

add_executable(ulphound_cli export.cpp fuzz.cpp ledger.cpp lists.cpp main.cpp merge.cpp replay.cpp report.cpp setup.cpp
                            summary.cpp)
target_sources(ulphound_cli PRIVATE detection/command.cpp detection/measure.cpp)
set_target_properties(ulphound_cli PROPERTIES OUTPUT_NAME ulphound)
target_link_libraries(ulphound_cli PRIVATE ulphound_table CLI11::CLI11)
target_compile_definitions(ulphound_cli PRIVATE ULPHOUND_VERSION="${PROJECT_VERSION}")
# These spend their time in the compiler, not at run time.
set_source_files_properties(detection/command.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(TARGET ulphound_onnx)
  target_sources(ulphound_cli PRIVATE onnx.cpp)
  target_link_libraries(ulphound_cli PRIVATE ulphound_onnx)
else()
  target_sources(ulphound_cli PRIVATE onnx_absent.cpp)
endif()
