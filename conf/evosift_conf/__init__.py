"""The configuration of the command line: `config.yaml` and the `experiment` presets."""
