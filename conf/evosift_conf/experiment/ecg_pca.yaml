# @package _global_
# Thesis, section 5.1.1: 11 x 100 heartbeats as principal components.
defaults:
  - override /dataset: mitbih
  - override /extractor: pca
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
    pca: {keep: null}
  classifier:
    nfp: {plane: span}
