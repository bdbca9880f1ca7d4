# @package _global_
# Crosses and rectangles by area and perimeter, boosted over a pool of random lines. task=compare grows the pool.
defaults:
  - override /dataset: shapes
  - override /classifier: adaboost

setups: [classifier.pool_size=5, classifier.pool_size=10, classifier.pool_size=15, classifier.pool_size=20]
compare:
  select: false

# These options apply only while the component that they are listed under is in use.
preset:
  classifier:
    adaboost: {pool: hyperplanes, pool_size: 20}
