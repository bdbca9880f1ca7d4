"""New rows get the training file's columns beyond doubt, or are refused."""

import itertools

import numpy as np
import pandas as pd
import pytest

from evosift import InputError, make

X = np.random.default_rng(0).normal(size=(30, 5)).round(3)
Y = np.arange(30) % 2


def table(path, **options):
    return make("dataset", "table", path=path, **options)


@pytest.mark.parametrize("kind", ["table", "signals"])
@pytest.mark.parametrize("place", [0, 5])
def test_a_file_without_a_header_however_pandas_saves_it_again(save, read_new, kind, place):
    frame = pd.DataFrame(np.insert(X, place, Y, axis=1))
    data = make("dataset", kind, path=save(frame.to_csv(header=False, index=False)), target=place)
    unlabelled = frame.drop(columns=place)
    tables = [frame, unlabelled, pd.DataFrame(X), unlabelled.add_prefix("column_"), frame.iloc[:, ::-1]]
    for new, rows, index in itertools.product(tables, [range(30), [7], [9, 2, 5]], [True, False]):
        if index or new is not tables[-1]:
            found = read_new(kind, data, save(new.iloc[list(rows)].to_csv(index=index)))
            np.testing.assert_array_equal(found.X, X[rows])
            assert found.ids.astype(int).tolist() == list(rows if index else range(1, len(rows) + 1))


@pytest.mark.parametrize("y", [Y, X.sum(axis=1)])
@pytest.mark.parametrize("rows", [range(30), [9, 2, 5, 20, 11], [0]])
@pytest.mark.parametrize("header", [False, True])
def test_row_numbers_in_place_of_the_target_are_refused(save, read_new, y, rows, header):
    data = table(save(pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(header=header, index=False)))
    with pytest.raises(InputError, match="seems to number the rows"):
        read_new("table", data, save(pd.DataFrame(X).iloc[list(rows)].to_csv(header=False)))


def test_the_target_in_place_of_an_identifier_is_refused(save, read_new):
    frame = pd.DataFrame(X).assign(y=Y)
    data = table(save(frame.to_csv(header=False)))
    with pytest.raises(InputError, match="cannot be matched by position"):
        read_new("table", data, save(frame.to_csv(header=False, index=False)))


def test_a_file_that_lacks_an_unused_column_is_not_taken_for_one_without_labels(save, read_new):
    frame = pd.DataFrame(X).assign(y=Y)
    data = table(save(frame.to_csv(header=False, index=False)), ignore=2)
    with pytest.raises(InputError, match="seems to hold the target"):
        read_new("table", data, save(frame.drop(columns=2).to_csv(header=False, index=False)))


def test_a_feature_that_is_later_called_id_keeps_its_place(save, read_new):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(a=np.arange(30) ** 3 % 997, y=Y)
    data = table(save(frame.to_csv(header=False, index=False)))
    np.testing.assert_array_equal(read_new("table", data, save(frame.rename(columns={"a": "id"}))).X, data.X)
    with pytest.raises(InputError, match="cannot be matched by position"):
        read_new("table", data, save(frame.set_index("a").rename_axis(None).to_csv()))


def test_columns_of_one_name(save, read_new):
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(y=Y)
    data = table(save(frame))
    with pytest.raises(InputError, match="2 columns called 'a'"):
        read_new("table", data, save(pd.concat([frame.a * 2, frame], axis=1)))
    for more in (frame.a, pd.DataFrame(X[:, 3:], columns=["z", "z"])):  # An equal twin, and twins that are not used.
        np.testing.assert_array_equal(read_new("table", data, save(pd.concat([more, frame], axis=1))).X, data.X)

    twins = frame.set_axis(list("aacy"), axis=1)
    data = table(save(twins))
    np.testing.assert_array_equal(read_new("table", data, save(twins)).X, X[:, :3])
    with pytest.raises(InputError, match="2 columns called 'a'"):
        read_new("table", data, save(twins.iloc[:, ::-1]))
    with pytest.raises(InputError, match="had 2 columns of one heading"):
        read_new("table", table(save(twins), ignore="a_2"), save(twins.iloc[:, 1:]))


@pytest.mark.parametrize("kind", ["table", "signals"])
@pytest.mark.parametrize("heading", ["sample_id", "Kunde", ""])
@pytest.mark.parametrize("trained_with_ids", [False, True])
def test_ids_under_another_heading(save, read_new, kind, heading, trained_with_ids):
    frame = pd.DataFrame(X, [f"{i * 37 % 101:04d}" for i in range(30)]).add_prefix("s").assign(label=Y)
    data = make("dataset", kind, path=save(frame.to_csv(index=trained_with_ids, index_label="id")))
    rows = read_new(kind, data, save(frame.to_csv(index_label=heading)))
    np.testing.assert_array_equal(rows.X, X)
    assert rows.ids.tolist() == frame.index.tolist()


def test_true_ids_win_over_row_numbers_and_their_lack_is_noted(save, read_new):
    frame = pd.DataFrame(X).add_prefix("s").assign(id=[f"p{i}" for i in range(30)], label=Y)
    data = table(save(frame))
    rows = read_new("table", data, save(frame.rename(columns={"id": "who"}).to_csv()))
    assert rows.ids.tolist() == frame.id.tolist()
    assert "numbered from 1" in read_new("table", data, save(frame.drop(columns="id"))).notes[0]
