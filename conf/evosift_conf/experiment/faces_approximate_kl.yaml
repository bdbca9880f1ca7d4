# @package _global_
# Thesis, Table 5.11: 360 approximate Karhunen-Loeve components of the faces, padded to 128 x 128.
defaults:
  - override /dataset: orl
  - override /extractor: approximate_kl
  - override /fitness: tradeoff

cv: 10
selector:
  cv: 10
setups: [classifier=nn, classifier=nfl, classifier=nfp]

# These options apply only while the component that they are listed under is in use.
preset:
  extractor:
    approximate_kl: {level: 7, keep: 360}
  classifier:
    nfp: {plane: span}
