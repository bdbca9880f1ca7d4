# @package _global_
# Silva-Cruz and Esparza-Franco (2015): APCC's three fusions on 101 weak blocks of 30 columns.
defaults:
  - override /dataset: weak_features
  - override /classifier: apcc
  - override /search: ranked

task: compare
setups: [classifier.fusion=posterior, classifier.fusion=prior, classifier.fusion=vote]
compare:
  select: false

# These options apply only while the component that they are listed under is in use.
preset:
  classifier:
    apcc: {blocks: 30}
  fitness:
    soft_tradeoff: {price: 0} # Every block helps, but each by less than the usual price.
