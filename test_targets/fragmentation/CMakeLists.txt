# Programs whose RSS disagrees with their live data. Each file's header names its culprit and its fix.
mprofiler_add_probed_programs(fragmentation)
