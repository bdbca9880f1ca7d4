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

task: select # select, curve, compare, tune, apply, export, or a plugin's own: task=plugins lists them.
seed: 0 # One seed gives one result, whatever n_jobs is.
n_jobs: -1 # Cores to use; -1 is all of them.
backend: null # A joblib backend for the folds, such as loky. null uses threads where they suffice.
scheduler: null # The address of a Dask scheduler, such as tcp://127.0.0.1:8786.
cv: null # Outer folds. null is the dataset's own train/test split, or else 5. forward tests on later rows.
repeats: 1 # Average over so many shuffles of the outer folds.
independent: false # true vouches that no rows belong together, whatever their values show.
scale: auto # Standardise before or after the extractor, or none. auto standardises whatever may mix units.
permutations: 0 # Repeat the study so often on shuffled labels.
baselines: true # Score the baselines and drop-one effects.
setups: [] # For curve and compare: the overrides of each set-up, as in ["classifier=nn", "classifier=nfl"].
run: null # For apply: the folder of a finished selection.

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
