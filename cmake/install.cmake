# The package that find_package(axonal) finds, with the target axonal::core.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/axonal)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/axonal)

set_target_properties(axonal_core PROPERTIES EXPORT_NAME core)
install(TARGETS axonal_core EXPORT axonal INCLUDES DESTINATION ${headers})
install(DIRECTORY cpp/ DESTINATION ${headers} FILES_MATCHING PATTERN "*.hpp" PATTERN bindings EXCLUDE)
install(EXPORT axonal NAMESPACE axonal:: FILE axonal-targets.cmake DESTINATION ${package})

configure_file(cmake/axonal-config.cmake.in axonal-config.cmake @ONLY)
write_basic_package_version_file(axonal-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/axonal-config.cmake
              ${PROJECT_BINARY_DIR}/axonal-config-version.cmake DESTINATION ${package})
