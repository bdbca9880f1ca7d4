"""What a reader hears first: how many features, which model, how good, and what was gained or lost."""

import numpy as np

from evosift.report.naming import model_text
from evosift.report.page import Html, count_within, tag
from evosift.report.terminal import NOTHING_FOUND, difference_text, number
from evosift.study import Baseline, Comparison, Estimate, Evaluation

_MOST_NAMES, _MOST_LETTERS = 40, 600


def answer_of(evaluation: Evaluation) -> str:
    """Give the result in a sentence, and one more each for included features and for a threshold."""
    reached = f"a held-out {spoken(evaluation.scoring)} of {bounded(evaluation.estimate)}"
    if evaluation.nothing_found:
        constant = number(evaluation.baselines["majority"].score)
        return f"{NOTHING_FOUND}: {_subject(evaluation)} {reached}, and a constant answer has {constant}."
    first = capitalised(f"{_subject(evaluation)} {reached}{_against_all_features(evaluation)}.")
    return " ".join(filter(None, [first, _over_the_included(evaluation), threshold_text(evaluation)]))


def comparison_answer(comparison: Comparison) -> str:
    """Name the set-up with the highest score, and those that it clearly beats."""
    results = comparison.evaluations
    best = max(results, key=lambda name: results[name].estimate.score)
    rivals = {pair.b if pair.a == best else pair.a: pair for pair in comparison.pairs if best in (pair.a, pair.b)}
    beaten = [str(name) for name, pair in rivals.items() if pair.differs]
    level = [str(name) for name, pair in rivals.items() if not pair.differs]
    claims = [f"clearly ahead of {series(beaten)}"] * bool(beaten)
    claims += [f"not clearly ahead of {series(level)}"] * bool(level)
    scored = f"{spoken(results[best].scoring)}, {number(results[best].estimate.score)}"
    return f"“{best}” has the highest held-out {scored}. It is {', but '.join(claims)}."


def best_on_all_features(evaluation: Evaluation) -> Baseline | None:
    """Return the strongest baseline that selects nothing, so that no weak one flatters the subset."""
    whole = [b for name, b in evaluation.baselines.items() if name == "all_features" or b.subset_cost is not None]
    return max(whole, key=lambda baseline: baseline.score, default=None)


def threshold_text(evaluation: Evaluation) -> str | None:
    if (point := evaluation.operating_point) is None:
        return None
    return (
        f"With the threshold chosen for {point.aim}, the held-out sensitivity for “{point.positive}” is "
        f"{percent(point.sensitivity)} and the specificity {percent(point.specificity)}."
    )


def top_of(evaluation: Evaluation) -> list[Html]:
    """Return the top of a report, which a notebook shows too: the answer, the chief figures and the features."""
    names = [marked(name, evaluation) for name in evaluation.selected]
    blocks = [tag("p", answer_of(evaluation), style="answer"), tag("div", *_cards(evaluation), style="cards")]
    return blocks + [tag("p", tag("b", "Features: "), names_text(names))] * bool(names)


def names_text(names: list[str]) -> str:
    n_shown = count_within(names[:_MOST_NAMES], _MOST_LETTERS)
    more = f", and {len(names) - n_shown:,} more" if len(names) > n_shown else ""
    return ", ".join(names[:n_shown]) + more


def marked(name: str, evaluation: Evaluation) -> str:
    return f"{name} (included)" if name in evaluation.included else name


def interval_text(estimate: Estimate) -> str:
    return f"{number(estimate.low)} to {number(estimate.high)}" if np.isfinite(estimate.low) else "not available"


def spoken(scoring: str) -> str:
    """Return a scorer's name as it stands in a sentence."""
    return {"roc_auc": "ROC AUC", "r2": "R²"}.get(scoring) or scoring.replace("neg_", "negative ").replace("_", " ")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def series(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _subject(evaluation: Evaluation) -> str:
    """Count the features and name the model, with the verb that follows them."""
    size = len(evaluation.selected) or round(np.mean([len(selection) for selection in evaluation.selections]))
    if not size:
        return "the model reaches"
    features = f"{size:,} of {evaluation.n_candidates:,} features"
    if evaluation.included:
        features += f" ({len(evaluation.included):,} of them included)"
    if evaluation.final is None:
        return f"with {'about ' * (len(evaluation.selections) > 1)}{features}, the model reaches"
    return f"with {features}, {model_text(evaluation.final.fitted)} reaches"


def _against_all_features(evaluation: Evaluation) -> str:
    if (best := best_on_all_features(evaluation)) is None or (gain := best.gain) is None:
        return ""
    other = f"the best model tried on all features ({number(best.score)})"
    if not np.isfinite(gain.low):
        return f", against {other}"
    size, at_worst = (difference_text(abs(value), best.score) for value in (gain.score, gain.low))
    if gain.low > 0:
        return f", which is {size} above {other}"
    if gain.high < 0:
        return f", which is {size} below {other}, and could be {at_worst} below"
    return f", which is not clearly different from {other}, and at most {at_worst} worse"


def _over_the_included(evaluation: Evaluation) -> str | None:
    if (alone := evaluation.baselines.get("included")) is None or (gain := alone.gain) is None:
        return None
    verb = "add" if gain.low > 0 else "do not clearly add to that: the difference is"
    return f"The included features alone reach {number(alone.score)}, and the selected ones {verb} {bounded(gain)}."


def bounded(estimate: Estimate) -> str:
    bounds = f" (95% interval {interval_text(estimate)})" if np.isfinite(estimate.low) else ""
    return number(estimate.score) + bounds


def percent(share: Estimate) -> str:
    return f"{share.score:.0%} ({share.low:.0%} to {share.high:.0%})"


def _cards(evaluation: Evaluation) -> list[Html]:
    shown = {f"held-out {spoken(evaluation.scoring)}": evaluation.estimate}
    shown |= {other.title: other for other in evaluation.alternatives}
    if best := best_on_all_features(evaluation):
        shown["best model on all features"] = best
    if "included" in evaluation.baselines:
        shown["included features alone"] = evaluation.baselines["included"]
    if point := evaluation.operating_point:
        shown |= {"sensitivity": point.sensitivity, "specificity": point.specificity}
    cards = [(capitalised(title), number(e.score), f"95% interval {interval_text(e)}") for title, e in shown.items()]
    if evaluation.stability:
        folds = f"Stability over {len(evaluation.selections)} folds"
        cards.append((folds, f"{evaluation.stability.index:z.2f}", "1 same features, 0 random"))
    return [tag("div", title, tag("b", value), detail, style="card") for title, value, detail in cards]
