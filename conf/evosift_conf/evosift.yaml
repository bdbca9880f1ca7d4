defaults:
  - _self_
  - dataset: digits
  - extractor: auto
  - classifier: auto
  - fitness: soft_tradeoff
  - search: sparse
  - signatures # The options of the selector and of the tasks.
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# The docstring of evosift.tasks.Settings says what each of these means.
task: select
seed: 0
n_jobs: -1
backend: null
scheduler: null
cv: null
repeats: 1
independent: false
scale: auto
permutations: 0
baselines: true
setups: []
run: null

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d/%H-%M-%S-%f} # Microseconds keep apart runs that start in the same second.
  sweep:
    dir: multirun/${now:%Y-%m-%d/%H-%M-%S-%f}
  output_subdir: null # result.json holds the config.
  job:
    name: evosift
    chdir: false
  help:
    app_name: evosift
    template: |
      evosift selects a few features that classify well, and estimates how well on rows that it never saw.

        evosift                                                    a demonstration on handwritten digits
        evosift dataset=table dataset.path=my.csv dataset.target=label
        evosift experiment=eigenfaces dataset.path=orl/ classifier=nfl classifier.k=3
        evosift task=compare classifier=nn,nfl                     set-ups on the same folds
        evosift task=apply run=out dataset.path=new.csv            a finished run on new rows
        evosift task=export run=out                                its model as an ONNX file
        evosift -m classifier=nn,nfl extractor=none,pca            one run for each combination
        evosift task=plugins                                       every component and its options

      Choose components with kind=name:

      $APP_CONFIG_GROUPS
      Set options with key=value. These are the options of the chosen components:

      $CONFIG
      hydra.run.dir=out names the run's folder, and the same command goes on there after an interruption.
      --config-dir conf --config-name mine starts from your conf/mine.yaml, with `defaults: [evosift, _self_]`.
      For Hydra's own flags, see --hydra-help.
