# @package _global_
# Thesis, Table 5.10: the heartbeats in their best wavelet-packet basis, to level 3, by entropy.
defaults:
  - override /dataset: mitbih
  - override /extractor: best_basis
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
    best_basis: {wavelet: D10, level: 3, cost: entropy, keep: null}
  classifier:
    nfp: {plane: span}
