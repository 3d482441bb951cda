# What `cmake --install` and CPack deliver: the headers, the CMake package, and the programs that were built.
include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/ulphound)

# install_part(NAME TARGET...): the targets of one component of the package.
function(install_part name)
  install(TARGETS ${ARGN} EXPORT ulphound-${name} ${bundling} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ulphound-${name} NAMESPACE ulphound:: FILE ${name}-targets.cmake DESTINATION ${package})
endfunction()

install(DIRECTORY include/ulphound TYPE INCLUDE)
install_part(backend ulphound_backend)
install_part(engine ulphound)
write_basic_package_version_file(ulphoundConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ci/cmake/ulphoundConfig.cmake ci/cmake/add_tests.cmake ci/cmake/compiled.cmake ci/cmake/run_test.sh
              ${PROJECT_BINARY_DIR}/ulphoundConfigVersion.cmake DESTINATION ${package})
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(TARGET ulphound_cuda)
  install(DIRECTORY backends/cuda/include/ulphound TYPE INCLUDE)
  install_part(cuda ulphound_cuda ulphound_cuda_device)
endif()

if(ULPHOUND_BUILD_PROGRAMS)
  # The libraries that ci/setup.sh put in the checkout go along, so that the programs outlive it. Others stay where
  # they are.
  set(own_libraries ${CMAKE_INSTALL_LIBDIR}/ulphound)
  cmake_path(RELATIVE_PATH own_libraries BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR} OUTPUT_VARIABLE from_programs)
  set(search_path $ORIGIN/${from_programs})
  if(fmt_DIR MATCHES "/\\.deps/env/")
    list(APPEND search_path ${PROJECT_SOURCE_DIR}/.deps/env/lib)
  endif()
  if(GGML_CPU_LIBRARY MATCHES "/\\.deps/ggml/")
    list(APPEND search_path ${PROJECT_SOURCE_DIR}/.deps/ggml/lib)
  endif()
  # A path that is rewritten at installation is padded with empty entries, which stand for the current folder.
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH "${search_path}" INSTALL_RPATH_USE_LINK_PATH ON
                                               BUILD_WITH_INSTALL_RPATH ON)
  # Unlike DT_RPATH, DT_RUNPATH gives way to LD_LIBRARY_PATH, by which a user points a worker at another library.
  set_property(TARGET ${programs} APPEND PROPERTY LINK_OPTIONS LINKER:--enable-new-dtags)
  set(bundling RUNTIME_DEPENDENCY_SET libraries)
  install_part(cli ${programs})
  install(CODE "if(POLICY CMP0207)\n  cmake_policy(SET CMP0207 NEW)\nendif()")
  install(RUNTIME_DEPENDENCY_SET libraries PRE_EXCLUDE_REGEXES "^lib(cu|nv)" POST_INCLUDE_REGEXES "/\\.deps/"
          POST_EXCLUDE_REGEXES "." LIBRARY DESTINATION ${own_libraries})
  _ulphound_toolchain(toolchain)
  file(WRITE ${PROJECT_BINARY_DIR}/toolchain.txt "${toolchain}")
  set_target_properties(ulphound_compiled_tester PROPERTIES EXCLUDE_FROM_ALL OFF)
  add_dependencies(ulphound_programs ulphound_compiled_tester)
  install(FILES $<TARGET_FILE:ulphound_compiled_core> $<TARGET_FILE:ulphound_compiled_tester>
                ${PROJECT_BINARY_DIR}/toolchain.txt DESTINATION ${package}/prebuilt)
  install(DIRECTORY backends/python/src/ulphound_capture DESTINATION ${CMAKE_INSTALL_DATADIR}/ulphound/python
          PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY bench/problems DESTINATION ${CMAKE_INSTALL_DATADIR}/ulphound)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
