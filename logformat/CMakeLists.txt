find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

mprofiler_begin_part()

mprofiler_add_component(support LIBRARIES fmt::fmt Threads::Threads Boost::program_options)
target_compile_definitions(logformat_support PUBLIC MPROFILER_VERSION="${PROJECT_VERSION}"
                           MPROFILER_PRIVATE_DIR="${MPROFILER_PRIVATE_DIR}")

# The shim uses the next three components and must link no library. They therefore consist of headers, and take only
# the headers of support/.
add_library(logformat_support_headers INTERFACE)
target_include_directories(logformat_support_headers INTERFACE ${PROJECT_BINARY_DIR}/headers/logformat_support)
mprofiler_add_component(allocators LIBRARIES logformat_support_headers)
mprofiler_add_component(python)
mprofiler_add_component(ring DEPENDS logformat/allocators logformat/python)

mprofiler_add_component(log DEPENDS logformat/support logformat/ring LIBRARIES PkgConfig::zstd ZLIB::ZLIB)
target_include_directories(logformat_log SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

mprofiler_add_part_tests()
