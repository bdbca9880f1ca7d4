# @package _global_
# Thesis, Table 5.11: 360 approximate Karhunen-Loeve components of the faces, padded to 128 x 128.
defaults:
  - override /dataset: orl
  - override /extractor: approximate_kl
  - override /classifier: nn
  - override /fitness: tradeoff

cv: 10
independent: true # The thesis's protocol: shuffled folds.
selector:
  cv: 10
  max_evaluations: 40000 # Equation 33 on plain accuracy is rugged, and a small search ends in a local optimum.
setups: [classifier=nn, classifier=nfl, classifier=nfp]

# These options apply only while the component that they are listed under is in use.
preset:
  extractor:
    approximate_kl: {level: 7, keep: 360}
  search:
    sparse: {population: 400, patience: 40}
  classifier:
    nfp: {plane: span}
