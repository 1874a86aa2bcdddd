"""The named suites: a TOML file of runs and a report for each."""
