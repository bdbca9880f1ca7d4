"""The default's models, which take a table as it is: any scales, categories and gaps."""

from dataclasses import replace
from typing import Any

from evosift import Factories, hookimpl
from evosift.scoring import Evaluator, FoldedData
from evosift_plugins.classifiers.tabular.blend import MEMBERS, AutoClassifier, AutoRegressor, members_for
from evosift_plugins.classifiers.tabular.judge import Judge
from evosift_plugins.classifiers.tabular.stand_in import forest_evaluator


@hookimpl
def evosift_classifiers() -> Factories:
    return {"auto": AutoClassifier, **MEMBERS}


@hookimpl
def evosift_evaluator(estimator: Any, data: FoldedData) -> Evaluator | None:
    if type(estimator) in (AutoClassifier, AutoRegressor):
        suited = members_for(data.X.shape[0], data.X.shape[1], 0 if data.regression else len(data.classes))
        members = [name for name in MEMBERS if name in (estimator.blend or ())] or suited
        return Judge(replace(data, balanced=True) if estimator.priors == "equal" else data, members)
    for name, kind in MEMBERS.items():
        if type(estimator) in (kind, type(kind().as_regressor())):
            return Judge(data, [name])
    return forest_evaluator(estimator, data)
