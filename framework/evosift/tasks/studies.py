"""The tasks that study a dataset: select, curve and compare."""

from collections.abc import Sequence
from typing import Any

from evosift import study
from evosift.errors import InputError
from evosift.model.pipelines import estimator_for
from evosift.plugins.options import Count
from evosift.report import terminal
from evosift.report.folder import OUTPUTS
from evosift.report.selection import write_selection
from evosift.report.studies import write_comparison, write_curve
from evosift.study.comparison import Test
from evosift.tasks import Done, Job, task
from evosift.tasks.settings import Settings


@task(files=OUTPUTS["select"], resumes=True)
def select(job: Job, /) -> Done:
    """Select features, and estimate how well that does on new rows."""

    def work() -> study.Evaluation:
        return study.evaluate(
            job.settings.pipeline(job.dataset),
            job.dataset,
            threshold=job.settings.threshold,
            baselines=job.settings.baselines,
            permutations=job.settings.permutations,
            refit=True,
            checkpoint=job.checkpoint,
            **job.study_options,
        )

    result = job.once(work, lambda evaluation, folder: write_selection(evaluation, job.dataset, folder))
    return Done(terminal.selection_lines(result), result["estimate"]["score"])


@task(files=OUTPUTS["curve"], setups_vary=["classifier"])
def curve(job: Job, /, *, dimensions: Count | Sequence[Count] = 30) -> Done:
    """Score the extractor's first d features for each d, with each classifier of `setups`.

    Parameters
    ----------
    dimensions : int or list of int
        The highest d, or the values of d to score.
    """
    setups = job.setups or {job.settings.name("classifier"): job.settings}

    def work() -> study.Curve:
        features = study.features_for(job.dataset, job.settings.make("extractor"), job.settings.scale)
        classifiers = {name: estimator_for(job.dataset, s.make("classifier")) for name, s in setups.items()}
        found = study.dimension_curve(features, classifiers, job.dataset, dimensions=dimensions, **job.study_options)
        if job.dataset.text_columns or job.dataset.n_side_columns:
            found.notes.append("Side columns and the levels of text columns come after the extractor's features.")
        return found

    result = job.once(work, write_curve)
    tops = {name: terminal.peak_of(scores, result["dimensions"]) for name, scores in result["scores"].items()}
    peaks = {f"{name} at d = {d}": score for name, (score, d) in tops.items() if score is not None}
    return Done(terminal.curve_lines(result), outcome=_highest(result["scoring"], peaks))


@task(
    files=OUTPUTS["compare"],
    resumes=True,
    setups_vary=["extractor", "classifier", "fitness", "search", "selector", "scale", "compare"],
)
def compare(job: Job, /, *, test: Test = "corrected", select: bool = True) -> Done:
    """Evaluate `setups` on the same folds, with or without selection, and test every pair.

    Parameters
    ----------
    test : {"corrected", "binomial"}
        "corrected" allows for overlapping training sets and for groups. "binomial" suits one test set of independent
        rows, and otherwise finds too many differences.
    select : bool
        Whether each set-up selects features. Otherwise it keeps them all.
    """
    if len(job.setups) < 2:
        raise InputError(
            "task=compare needs two or more set-ups, as in: task=compare classifier=nn,nfl. They share their data, "
            "so vary a dataset's options with -m and task=select."
        )

    def model(settings: Settings) -> Any:
        pipeline = settings.pipeline(job.dataset)
        return pipeline if settings.of_tasks["compare"]["select"] else pipeline.set_params(select="passthrough")

    def work() -> study.Comparison:
        models = {name: model(settings) for name, settings in job.setups.items()}
        return study.compare(models, job.dataset, test=test, checkpoint=job.checkpoint, **job.study_options)

    result = job.once(work, write_comparison)
    scores = {name: setup["score"] for name, setup in result["setups"].items()}
    return Done(terminal.comparison_lines(result), outcome=_highest(result["scoring"], scores))


def _highest(scoring: str, scores: dict[str, float]) -> str:
    name = max(scores, key=scores.__getitem__, default="none")
    return f"highest {scoring} {terminal.number(scores.get(name))}: {name}"
