# @package _global_
# Thesis, sections 5.1.2 and 5.3.2: the ORL faces as eigenfaces, selected by Equation 33.
defaults:
  - override /dataset: orl
  - override /extractor: eigenfaces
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
    eigenfaces: {keep: 360}
  search:
    sparse: {population: 400, patience: 40}
  classifier:
    nfp: {plane: span}
