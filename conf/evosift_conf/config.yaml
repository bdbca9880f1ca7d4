# Hydra's customary name. A config.yaml of the user's hides this one, and can still build on evosift.yaml.
defaults:
  - evosift
