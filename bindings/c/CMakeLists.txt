# Has cargo build the libraries, and installs them with the header and the files for pkg-config and CMake.
cmake_minimum_required(VERSION 3.16)
project(fragconv VERSION 0.2.0 LANGUAGES C)
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CARGO_TARGET_DIR ${CMAKE_BINARY_DIR}/cargo CACHE PATH "Where cargo builds")
if(CMAKE_BUILD_TYPE STREQUAL Debug)
    set(built ${CARGO_TARGET_DIR}/debug/libfragconv_c)
else()
    set(built ${CARGO_TARGET_DIR}/release/libfragconv_c)
    set(profile --release)
endif()
set(shared libfragconv${CMAKE_SHARED_LIBRARY_SUFFIX})
add_custom_target(cargo ALL cargo build --locked ${profile} --target-dir ${CARGO_TARGET_DIR}
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} USES_TERMINAL)

configure_file(fragconv.pc.in fragconv.pc @ONLY)
configure_package_config_file(fragconvConfig.cmake.in fragconvConfig.cmake
                              INSTALL_DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/fragconv
                              PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(fragconvConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(FILES include/fragconv.h TYPE INCLUDE)
install(PROGRAMS ${built}${CMAKE_SHARED_LIBRARY_SUFFIX} TYPE LIB RENAME ${shared})
install(FILES ${built}.a TYPE LIB RENAME libfragconv.a)
install(FILES ${PROJECT_BINARY_DIR}/fragconv.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/fragconvConfig.cmake ${PROJECT_BINARY_DIR}/fragconvConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/fragconv)
