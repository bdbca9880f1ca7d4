"""The tasks that study a dataset: select, curve and compare."""

from collections.abc import Sequence
from typing import Any

from evosift import study
from evosift.cli.arguments import setup_overrides
from evosift.cli.job import Done, Job
from evosift.cli.quoting import key_of
from evosift.cli.settings import Settings
from evosift.errors import InputError
from evosift.model.pipelines import estimator_for
from evosift.plugins.options import Count
from evosift.report import terminal
from evosift.report.selection import write_selection
from evosift.report.studies import write_comparison, write_curve
from evosift.study.comparison import Test


def select(job: Job, /) -> Done:
    """Select features, and estimate how well that does on new rows."""

    def work() -> study.Evaluation:
        return study.evaluate(
            job.settings.pipeline(job.dataset),
            job.dataset,
            baselines=job.settings.baselines,
            permutations=job.settings.permutations,
            refit=True,
            checkpoint=job.checkpoint,
            **job.study_options,
        )

    result = job.once(work, lambda evaluation, folder: write_selection(evaluation, job.dataset, folder))
    return Done(terminal.selection_lines(result), result["estimate"]["score"])


def curve(job: Job, /, *, dimensions: Count | Sequence[Count] = 30) -> Done:
    """Score the extractor's first d features for each d, with each classifier of `setups`."""
    setups = _setups(job, may_differ={"classifier"}) or {job.settings.name("classifier"): job.settings}

    def work() -> study.Curve:
        features = study.features_for(job.dataset, job.settings.make("extractor"), job.settings.scale)
        classifiers = {name: estimator_for(job.dataset, s.make("classifier")) for name, s in setups.items()}
        found = study.dimension_curve(features, classifiers, job.dataset, dimensions=dimensions, **job.study_options)
        if job.dataset.text_columns or job.dataset.n_side_columns:
            found.notes.append("Side columns and the levels of text columns come after the extractor's features.")
        return found

    return Done(terminal.curve_lines(job.once(work, write_curve)))


def compare(job: Job, /, *, test: Test = "corrected", select: bool = True) -> Done:
    """Evaluate `setups` on the same folds, with or without selection, and test every pair."""
    setups = _setups(job, may_differ={"extractor", "classifier", "fitness", "search", "selector", "scale", "compare"})
    if len(setups) < 2:
        raise InputError(
            "task=compare needs two or more set-ups, as in: task=compare classifier=nn,nfl. They share their data, "
            "so vary a dataset's options with -m and task=select."
        )

    def model(settings: Settings) -> Any:
        pipeline = settings.pipeline(job.dataset)
        return pipeline if settings.compare["select"] else pipeline.set_params(select="passthrough")

    def work() -> study.Comparison:
        models = {name: model(settings) for name, settings in setups.items()}
        return study.compare(models, job.dataset, test=test, checkpoint=job.checkpoint, **job.study_options)

    return Done(terminal.comparison_lines(job.once(work, write_comparison)))


def _setups(job: Job, may_differ: set[str]) -> dict[str, Settings]:
    """Return the settings of each set-up by its title. A config's set-ups yield to a key that the user typed."""
    setups = {}
    for setup in job.settings.setups:
        overrides = setup_overrides(setup)
        keys = set(map(key_of, overrides))
        if "setups" not in job.overridden and keys & job.overridden:
            return {}
        for key in keys:
            if key.partition(".")[0] not in may_differ:
                allowed = ", ".join(sorted(may_differ))
                raise InputError(f"The set-ups of task={job.settings.task} may differ in {allowed}, not in {key}.")
        setups[setup.removeprefix("classifier=")] = job.vary(overrides)
    return setups
