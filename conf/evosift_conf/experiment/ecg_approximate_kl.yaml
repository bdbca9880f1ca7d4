# @package _global_
# Thesis, Table 5.12: the heartbeats as approximate Karhunen-Loeve components.
defaults:
  - override /dataset: mitbih
  - override /extractor: approximate_kl
  - override /classifier: nn
  - override /fitness: tradeoff

cv: 10
independent: true # The thesis's protocol: shuffled folds.
selector:
  cv: 10
setups: [classifier=nn, classifier=nfl, classifier=nfp]

# These options apply only while the component that they are listed under is in use.
preset:
  dataset:
    mitbih: {subset: thesis}
  extractor:
    approximate_kl: {level: 8, keep: null}
  classifier:
    nfp: {plane: span}
