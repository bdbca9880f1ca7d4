"""Run DEAP's own (mu + lambda) algorithm, with its own operators, as a search. docs/searches.md explains it."""

from dataclasses import dataclass

from deap import algorithms, base, tools
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evosift import Count, EvolutionarySelector, evaluate, register
from evosift.genetic import Context, Run, flip_bits, run_deap
from evosift.testing import check_search


@dataclass(frozen=True, kw_only=True)
class MuPlusLambda:
    """DEAP's eaMuPlusLambda on bit masks."""

    mu: Count = 20
    generations: Count = 15

    def run(self, context: Context) -> Run:
        n_units = context.space.n_units
        toolbox = base.Toolbox()
        toolbox.register("select", tools.selTournament, tournsize=3)
        toolbox.register("mate", tools.cxUniform, indpb=0.5)
        toolbox.register("mutate", tools.mutFlipBit, indpb=1 / n_units)
        start = [flip_bits((), n_units, min(0.5, 5 / n_units), context.rng) for _ in range(self.mu)]
        options = {"mu": self.mu, "lambda_": 2 * self.mu, "cxpb": 0.5, "mutpb": 0.4, "ngen": self.generations}
        return run_deap(algorithms.eaMuPlusLambda, toolbox, context, start, verbose=False, **options)


register("search", "mu_plus_lambda", MuPlusLambda)
check_search("mu_plus_lambda")

X, y = load_wine(return_X_y=True, as_frame=True)
selector = EvolutionarySelector("nn", search="mu_plus_lambda", random_state=0)
result = evaluate(make_pipeline(StandardScaler(), selector), X, y, cv=3)
print(result)
