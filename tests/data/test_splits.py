import numpy as np
import pytest

from kenyon.data.datasets import load_dataset, validation_split
from kenyon.data.errors import UserError
from kenyon.data.samples import digests_of
from kenyon.data.splits import hold_out_test


def with_sizes(train_sizes, test_sizes):
    train_y, test_y = (np.repeat(np.arange(len(sizes)), sizes) for sizes in (train_sizes, test_sizes))
    train_x, test_x = np.split(np.arange(len(train_y) + len(test_y))[:, None], [len(train_y)])
    return load_dataset({"train_x": train_x, "train_y": train_y, "test_x": test_x, "test_y": test_y})


def validation_sizes(data):
    return np.bincount(data.train_y[validation_split(data)[1]], minlength=len(data.classes)).tolist()


@pytest.mark.parametrize("make", [lambda: load_dataset("digits"), lambda: with_sizes([40, 1, 45], [8, 1, 9])])
def test_plain_data_gives_a_random_tenth_of_each_class(make):
    """Published validation entries were made on these rows."""
    data, rng = make(), np.random.default_rng(np.random.SeedSequence(0, spawn_key=(1,)))
    by_class = [np.flatnonzero(data.train_y == label) for label in range(len(data.classes))]
    expected = [rng.permutation(rows)[: max(1, round(len(rows) / 10))] for rows in by_class if len(rows) > 1]
    train, validation = validation_split(data)
    assert validation.tolist() == sorted(np.concatenate(expected))
    assert train.tolist() == sorted(set(range(len(data.train_y))) - set(validation))


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        ([900, 100], [50, 50], [50, 50]),
        ([1000, 20], [50, 50], [10, 10]),
        ([500, 50, 6], [30, 30, 30], [3, 3, 3]),
        ([500, 500], [90, 10], [90, 10]),
        ([300, 300, 300, 2], [30] * 4, [23, 23, 23, 1]),
        ([300, 300, 1], [30] * 3, [30, 30, 0]),
        ([100, 100, 100], [30, 0, 30], [10, 0, 10]),
    ],
)
def test_validation_has_the_tests_class_balance(train, test, expected):
    assert validation_sizes(with_sizes(train, test)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_copies_and_groups_stay_on_one_side_of_both_splits(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(1500 if seed % 2 else 300, size=400)  # copies, some of them under different labels
    y = np.where(rng.random(400) < 0.9, x % 4, rng.integers(4, size=400))
    group = np.arange(400) // 3 if seed % 2 else np.arange(400)
    arrays = {"train_x": x[:, None], "train_y": y} | ({"train_group": group} if seed % 2 else {})
    data = load_dataset(arrays)
    train, validation = validation_split(data)
    sides = [set(part.ravel()) for part in (data.train_x[train], data.train_x[validation], data.test_x)]
    side_of_row = [next(side for side in range(3) if value in sides[side]) for value in x]
    assert sum(map(len, sides)) == len(set(x)) and data.overlap == 0
    assert len(set(zip(group, side_of_row, strict=True))) == len(set(group))
    assert set(data.train_y[train]) == set(data.train_y[validation]) == set(data.test_y) == {0, 1, 2, 3}
    assert 0.07 < len(validation) / len(data.train_y) < 0.13 and 0.14 < len(data.test_y) / 400 < 0.26
    order = rng.permutation(400)
    assert load_dataset({key: value[order] for key, value in arrays.items()}).fingerprint == data.fingerprint


def test_a_few_large_groups_are_held_out_whole():
    subject = np.arange(600) // 100
    data = load_dataset({"x": np.arange(600)[:, None], "y": np.arange(600) % 5, "groups": subject})
    train, validation = validation_split(data)
    sides = data.train_x[train], data.train_x[validation], data.test_x
    assert [(len(x), len(np.unique(x // 100))) for x in sides] == [(400, 4), (100, 1), (100, 1)]


def test_overlap_is_counted_named_and_kept_out_of_validation():
    x, y = np.arange(100)[:, None], np.arange(100) % 2
    arrays = {"train_x": x, "train_y": y, "test_x": x + 20, "test_y": y}
    data = load_dataset(arrays)
    assert data.overlap == 80 and "a copy of 80 of the test samples" in data.description
    assert validation_sizes(data) == [5, 5] and data.train_x[validation_split(data)[1]].max() < 20
    with pytest.raises(UserError, match="not copies of test samples"):
        validation_split(load_dataset(arrays | {"test_x": x}))


def test_each_domain_gives_a_fifth_of_each_class():
    row = np.arange(100)
    plain = {"train_x": row[:, None], "train_y": row % 2}
    data = load_dataset(plain | {"domain": np.where(row < 20, "sketch", "photo")})
    assert data.domains == ("photo", "sketch")
    assert np.bincount(2 * data.test_domain + data.test_y).tolist() == [8, 8, 2, 2]
    np.testing.assert_array_equal(data.train_domain, data.train_x[:, 0] < 20)
    assert load_dataset(plain).train_domain is None


def test_domains_and_groups_enter_the_fingerprint():
    plain = {"train_x": np.eye(4), "train_y": [0, 0, 1, 1], "test_x": np.ones((1, 4)), "test_y": [0]}
    extras = [{}, {"train_group": [0, 1, 0, 1]}, {"train_group": [0, 1, 1, 0]}]
    extras += [{"train_domain": [0, 1, 0, 1], "test_domain": [domain]} for domain in (0, 1)]
    assert len({load_dataset(plain | extra).fingerprint for extra in extras}) == len(extras)


@pytest.mark.parametrize("seed", range(10))
def test_the_test_set_is_the_same_with_a_group_for_each_row(seed):
    rng = np.random.default_rng(seed)
    digests = rng.choice(rng.integers(2**64, size=60, dtype=np.uint64), 100)  # with copies
    strata = (digests % 7).astype(int) * 2
    alone, grouped = (hold_out_test(strata, digests, group) for group in (None, np.arange(100)))
    assert alone.any() and alone.tolist() == grouped.tolist()


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_a_matrix_has_the_digests_of_its_rows(dtype):
    x = np.random.default_rng(0).integers(3, size=(1100, 5)).astype(dtype)
    for rows in (x, np.asfortranarray(x), x[::2, :1]):
        assert digests_of(rows).tolist() == digests_of(list(rows)).tolist()
