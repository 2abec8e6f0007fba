# Programs whose culprit is hard to find from samples.
mprofiler_add_probed_programs(sampled)
