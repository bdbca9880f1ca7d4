"""The hooks that plugins implement. A plugin is a module in the entry-point group `evosift`."""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("evosift")
hookimpl = pluggy.HookimplMarker("evosift")

Factories = Mapping[str, Callable[..., Any]]
"""Names mapped to functions or classes, whose keyword arguments are the component's options."""


@hookspec
def evosift_datasets() -> Factories:
    """Return factories of `evosift.Dataset`.

    A factory returns the same dataset for the same options. It needs `X`, `y` and `feature_names`, and `Dataset`
    describes the rest. `evosift.looks_continuous(y)` is the rule by which the built-in readers take numbers for a
    regression target, and `evosift.find_clock(values)` and `evosift.names_identifier(heading)` are those by which they
    leave a column out.
    """
    raise NotImplementedError


@hookspec
def evosift_extractors() -> Factories:
    """Return factories of scikit-learn transformers.

    An extractor needs `get_feature_names_out()`, and is fitted on the training rows of each outer fold. Put the best
    features first where there is an order, so that "the first d" means something. Options named `shape`, `rate` and
    `channels` are filled from the dataset if they are None, and `kind` if it is "auto". The protocols of
    `evosift.plugins.capabilities` give the report its stability figure and its pictures. It is stored as a classifier
    is.
    """
    raise NotImplementedError


@hookspec
def evosift_classifiers() -> Factories:
    """Return factories of scikit-learn classifiers or regressors.

    A `random_state` of None gets the run's seed. With `predict_proba`, the default fitness uses the probability of the
    true class, which guides a search better than accuracy does. `evosift.plugins.capabilities` has the optional
    members. There are two more. `describe()` returns words for the fitted model that can follow "The model is".
    `holds_training_rows` is True if the fitted model keeps training rows, so that its reports and exports say so;
    without it, attributes such as `prototypes_` and `support_vectors_` decide.

    For `task=apply`, extractors and classifiers are saved without pickle. Their attributes must be plain data: numbers,
    text, arrays, containers of those, and estimators of scikit-learn or of the factory's own package. A run whose model
    cannot be saved still gives its result. Loading needs the same plugin.
    """
    raise NotImplementedError


@hookspec
def evosift_fitness() -> Factories:
    """Return factories of `evosift.Fitness`.

    `prepare(problem)` returns a function from a batch of subsets to `Ratings(objectives, scores, errors=None)`. Higher
    objectives are better; there may be up to 8, and the first decides. `scores` is the plain quality, with no price for
    size. Ratings must be finite, and independent of the batch and of earlier calls.

    A subset is a sorted tuple of units, and a unit may be a group of columns.

    The `Problem` offers these members:

    - `columns(subsets)`: the subsets as columns.
    - `validator(columns, soft=False)`: cross-validated `Scores`: `folds`, `mean`, `error`, and `held_out` if `soft`.
      Read `problem.validator` in `prepare`, so that the budget allows for its cost.
    - `numbers`, `y`, `regression`: the rows as finite numbers, for a filter that fits no classifier.
    - `weights`: the rows' weights, or None. The validator applies them; a fitness that has no use for the validator is
      refused with weights.
    - `relevance`, `ranking()`: the share of each column's variance that the target explains, and the units in that
      order.
    - `loads(subsets)`: each subset's size, or its cost where features have costs.
    - `space`: the units and their limits.
    """
    raise NotImplementedError


@hookspec
def evosift_searches() -> Factories:
    """Return factories of `evosift.genetic.Search`.

    `run(context)` is a generator. It yields a batch of subsets, is sent a list of `Individual` (`units`, `value`,
    `score` and a DEAP `fitness`), and returns its reason for stopping. The loop repairs subsets that break a limit,
    answers repeats from its cache, and closes the generator when the budget is spent.

    Keep no state between runs, since a run resumes by being replayed. Besides its limits, `context.space` offers
    `subsets()` and `prefixes(ranking)`, and `context.prior()` offers `ranking(name)`.
    """
    raise NotImplementedError


@hookspec
def evosift_priors() -> Factories:
    """Return factories of `evosift.PriorSource`, which rank the features or suggest subsets before a search.

    `suggest(problem)` returns an `evosift.genetic.Prior`, the same for the same problem. The selector asks those in its
    `priors`, as in `selector.priors=[anova,mine]`, when a search first wants them.

    `sparse` and `nsga2` draw new features from its rankings, and start from its orders and starts.
    `problem.ranking(merits)` makes a ranking from a number for each column.

    A ranking bears its prior's name, unless `names` gives others. If no prior ranks, the search gets ANOVA's ranking.
    """
    raise NotImplementedError


@hookspec
def evosift_baselines() -> Factories:
    """Return factories of `evosift.study.Rival`, methods that every evaluation sets beside the selection.

    Each `evosift.study.Rival` joins every evaluation. It has a `title`, `selects` (False if it takes all features, and
    its lead is then what the subset costs), and `fit(problem, size)`, which returns a `FittedRival(model, columns)`.
    `problem` holds one outer fold's training rows. `leading_columns(problem.space, order, size)` applies the
    constraints to an order. A rival that fails becomes a note. The names of the core's own baselines are refused.
    """
    raise NotImplementedError


@hookspec
def evosift_tasks() -> Factories:
    """Return functions `(job, /, *, options...) -> Done` that the command runs as `task=NAME`.

    It is called only when tasks are asked for, so it may import what they need. A task's keyword arguments are the
    options `NAME.option`, and its name cannot be an entry of the config, such as `seed`. `Job`, `Done` and the optional
    decorator `task` come from `evosift.tasks`. The job offers these members:

    - `dataset`: the configured `Dataset`, read on first use.
    - `settings`: the checked config: entries such as `seed` and `n_jobs`, `name(kind)`, `options(kind)`, `make(kind)`
      and `pipeline(dataset)`.
    - `study_options`: `cv`, `repeats`, `independent`, `scoring`, `random_state` and `n_jobs`, as `evaluate` takes them.
    - `setups`: the settings of each set-up, by its title.
    - `typed`, `overridden`: the keys that the user set: also in their config of a component, or only on the command
      line.
    - `folder`, `checkpoint`: paths.
    - `once(work, write=None, data=None)`: the content of `result.json`. It is read if the folder holds this run,
      finished; another run's folder is refused. Otherwise it is `work()`, or `write(work(), folder)`, and is saved with
      the config. `data` is a `Dataset` that replaces the configured one.

    `write` gets an `evosift.report.Folder`, with `csv(name, header, rows)` and `figure(name, draw, caption)`, which
    writes `figures/NAME.png`. Return its `files` under that key. `notes` and `cautions` are lists of text, which
    `evosift.report.framed(result, lines)` puts below a summary. The keys `task`, `dataset`, `config`, `seed`,
    `command`, `seconds`, `format`, `versions` and `measurement` are evosift's.

    `Done(lines, objective=None, outcome="done")` holds the summary to print, the number that a sweeper such as Optuna
    maximises, and the job's cell in a sweep's table. Build it from what `once` returns, so that a finished run prints
    the same.
    """
    raise NotImplementedError


@hookspec
def evosift_readers() -> Factories:
    """Return, by dataset name, functions `(layout, /, *, path, ...) -> NewRows` that `task=apply` reads with.

    `layout` has the training columns, and in `layout.reading` whatever JSON values the dataset put in
    `Dataset.reading`. The reader returns every row of `path` in order, with those columns. If only some rows have a
    label, `labelled` gives their positions. Users type its options as `dataset.OPTION`. A dataset with no reader is
    applied to tables, or to image files if its kind is "images".
    """
    raise NotImplementedError


@hookspec(firstresult=True)
def evosift_evaluator(estimator: Any, data: Any) -> Any:
    """Return an `evosift.scoring.Evaluator` for `estimator` on `data` (a `FoldedData`), or None to pass.

    It is asked once for each set of splits. The first answer that is not None is used, and other packages are asked
    before evosift. Answer only for exact types, since a subclass may predict differently. Return None for whatever you
    do not handle, and the estimator is refitted.

    The evaluator is called as `evaluator(subsets, soft=..., probabilities=...)`, and returns a `HeldOut`. That always
    has `predictions`. If `soft` is true it may have `shares` and `margins`, of which the default fitness prefers the
    margins. It has `probabilities` if they are asked for and the estimator has `predict_proba`. Inside
    `with evosift.scoring.naming_failures(...)`, an estimator's error is reported with its split and columns.

    If the hook raises an `InputError`, or fails for an estimator of its own package, the run stops. After any other
    failure there is one warning, and the hook is passed over.
    """


@hookspec(firstresult=True)
def evosift_converter(step: Any) -> Any:
    """Return the function that adds a fitted step to an ONNX graph, or None to pass. See `evosift.export`.

    The first answer that is not None is used, so answer only for exact types. The export runs the finished graph
    against the model, and writes nothing if they differ.

    A transformer's converter is `convert(step, source, wanted)`. It returns a float64 `Value` of shape (rows,
    len(wanted)), with only the outputs at the positions `wanted`. A predictor's is `convert(step, source)`. It returns
    `Answers(predictions, probabilities=None)`, whose predictions have the shape (rows,) and are values, or int64 places
    in `classes_`.

    A `Value` is a tensor of the graph. It takes NumPy's arithmetic and comparisons, with numbers and arrays as
    constants, and `value.op("Tanh")` applies any operator of the sets in `OPSETS`. All these names are in
    `evosift.export`.

    `source` is the step's input, and offers these members:

    - `numbers(columns=None)`: those columns as float64, with NaN for a gap. A column is computed only if it is asked
      for.
    - `codes(column, levels)`: each cell's place among `levels`, -1 for any other level and NaN for a gap.
    - `expect(columns, centres, spreads)`: nothing. It says where the training values lay, so that the check uses rows
      like them.
    - `width`, `graph`: the number of columns, and the `Graph`, whose `join(values)` sets columns side by side.
    """


@hookspec
def evosift_search_progress(step: Any, budget: Any, best: Any, space: Any) -> None:
    """Observe a running search: its `evosift.genetic.Step`, `Budget`, fittest `Individual` and `Space`.

    It is called after each batch of new subsets, or about once a second in a slow one.

    The search hooks run where the search runs: in several threads at once, or in a worker process. An observer must
    leave its arguments unchanged. An installed one sees every run, so it should do nothing until it is asked to.
    """


@hookspec
def evosift_search_finished(outcome: Any) -> None:
    """Observe the end of a search, given its `evosift.genetic.Outcome`.

    A study has one search for each outer fold, and a final one.
    """


@hookspec
def evosift_study_progress(done: int, total: int) -> None:
    """Observe a study as it starts and after each of its fits: outer folds, permutations and the final one."""
