# Installs the library, its header, a CMake package and a pkg-config file. All paths are relative,
# so the tree can be moved; in a wheel it lies inside the Python package.

include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(root pyops/)
endif()

install(TARGETS pyops EXPORT pyops LIBRARY DESTINATION ${root}lib INCLUDES DESTINATION ${root}include)
install(FILES native/include/pyops.h DESTINATION ${root}include)
install(EXPORT pyops NAMESPACE pyops:: FILE pyopsConfig.cmake DESTINATION ${root}lib/cmake/pyops)

write_basic_package_version_file(pyopsConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/pyopsConfigVersion.cmake DESTINATION ${root}lib/cmake/pyops)

configure_file(cmake/pyops.pc.in pyops.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pyops.pc DESTINATION ${root}lib/pkgconfig)
