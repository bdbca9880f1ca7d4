"""The configuration of the command line: `evosift.yaml` and the `experiment` presets."""
