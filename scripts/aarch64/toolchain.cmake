# Builds for AArch64 against the root folder in MPROFILER_ROOT, which scripts/aarch64/install makes.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES MPROFILER_ROOT)
set(CMAKE_SYSROOT ${MPROFILER_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${MPROFILER_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${MPROFILER_ROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${MPROFILER_ROOT}/usr/share/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${MPROFILER_ROOT})

# Return addresses are signed, as in Fedora, Ubuntu and Debian from 13 on.
set(CMAKE_C_FLAGS_INIT -mbranch-protection=standard)
set(CMAKE_CXX_FLAGS_INIT -mbranch-protection=standard)
