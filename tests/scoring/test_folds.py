import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evosift.scoring import make_splits

labels = st.lists(st.integers(0, 4), min_size=4, max_size=80).map(np.array)


@given(y=labels, n_folds=st.integers(2, 10), seed=st.integers(0, 99))
def test_folds_partition_the_rows_and_spread_each_class_evenly(y, n_folds, seed):
    splits = make_splits(n_folds, None, y, seed=seed)
    assert sorted(np.concatenate([s.test for s in splits])) == list(range(len(y)))
    counts = np.array([np.bincount(y[s.test], minlength=5) for s in splits])
    assert np.ptp(counts, axis=0).max() <= 1


@given(y=labels, n_folds=st.integers(2, 6), n_groups=st.integers(2, 12), stratify=st.booleans())
def test_no_group_lies_on_both_sides(y, n_folds, n_groups, stratify):
    groups = np.arange(len(y)) % n_groups
    splits = make_splits(n_folds, None, y, groups, stratify=stratify)
    assert len(splits) == min(n_folds, n_groups, len(y))
    assert sorted(np.concatenate([s.test for s in splits])) == list(range(len(y)))
    assert not any(set(groups[s.train]) & set(groups[s.test]) for s in splits)


def test_groups_of_a_rare_class_go_to_different_folds_that_depend_on_the_seed():
    groups = np.repeat(np.arange(20), 10)
    y = groups < 5
    runs = [make_splits(5, None, y, groups, seed=seed) for seed in (0, 1)]
    assert [y[split.test].sum() for splits in runs for split in splits] == [10] * 10
    assert {tuple(s.test) for s in runs[0]} != {tuple(s.test) for s in runs[1]}
