# @package _global_
# All 16,384 wavelet coefficients of the padded faces: the search that the thesis (5.3.2) could not afford.
defaults:
  - override /dataset: orl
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
  extractor:
    best_basis: {level: 7, keep: null}
  classifier:
    nfp: {plane: span}
