# What find_package(punctum) reads. It is a component of its own, which wheels leave out.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/punctum)

install(TARGETS punctum EXPORT punctum)
install(DIRECTORY cpp/include/punctum TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT punctum NAMESPACE punctum:: FILE punctum-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(punctum-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/punctum-config.cmake ${PROJECT_BINARY_DIR}/punctum-config-version.cmake
        DESTINATION ${package_folder})
