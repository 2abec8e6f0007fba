# Programs whose heap differs between the releases of glibc.
mprofiler_add_probed_programs(glibc_releases)
