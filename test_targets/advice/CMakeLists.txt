# Programs that test the choice of the moment, of the site and of the remedy.
mprofiler_add_probed_programs(advice)
