import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from kenyon.data.datasets import load_dataset
from kenyon.data.errors import UserError
from kenyon.data.readers import blocks
from kenyon.data.readers import npz as npz_module


def features(seed=0):
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, 13)
    arrays = {}
    for split in ("train", "test"):
        y = rng.permutation(np.repeat(np.arange(classes), rng.integers(1, 6, classes)))
        arrays |= {f"{split}_x": rng.normal(size=(len(y), 5)).astype(np.float16), f"{split}_y": y}
    return arrays


def pairs(x, y):
    return sorted(zip(np.asarray(y).tolist(), x.tolist(), strict=True))


def assert_same(a, b):
    assert a.fingerprint == b.fingerprint
    for name in ("train_x", "train_y", "test_x", "test_y"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name), strict=True)


def test_digits_are_scikit_learns_with_a_fifth_held_out():
    data, (x, y) = load_dataset("digits"), load_digits(return_X_y=True)
    assert pairs(np.r_[data.train_x, data.test_x], np.r_[data.train_y, data.test_y]) == pairs(x / 16, y)
    assert np.bincount(data.test_y).tolist() == (np.bincount(y) // 5).tolist()
    assert (data.train_x.dtype, data.train_y.dtype) == (np.float32, np.int64)
    assert data.fingerprint == "bc7bd524cf895bc5"


@pytest.mark.parametrize("seed", range(10))
def test_order_and_fingerprint_depend_on_content_alone(npz, seed):
    arrays = features(seed)
    data = load_dataset(npz(arrays))
    assert pairs(data.train_x, data.train_y) == pairs(arrays["train_x"], arrays["train_y"])
    assert pairs(data.test_x, data.test_y) == pairs(arrays["test_x"], arrays["test_y"])
    resaved = {key: np.asfortranarray(value[::-1].astype(">f8")) for key, value in arrays.items()}
    assert_same(data, load_dataset(npz(resaved)))


def test_fingerprint_follows_values_labels_and_split(npz):
    arrays = features()
    nudged = arrays["test_x"].copy()
    nudged[0, 0] += 1
    swapped = {
        f"{a}_{axis}": arrays[f"{b}_{axis}"]
        for a, b in [("train", "test"), ("test", "train")]
        for axis in "xy"
    }
    changes = [{}, {"test_x": nudged}, {"test_y": np.roll(arrays["test_y"], 1)}, swapped]
    assert len({load_dataset(npz(arrays | change)).fingerprint for change in changes}) == len(changes)


@pytest.mark.parametrize(
    "rename",
    [
        lambda y: y * 7 - 3,
        lambda y: y.astype(str),
        lambda y: y.astype("S"),
        lambda y: np.array([f"classe é{label:02}" for label in y]),
        lambda y: y[:, None].astype(np.uint8),
    ],
)
def test_labels_may_be_strings_or_have_gaps(npz, rename):
    arrays = features()
    assert arrays["train_y"].max() >= 10  # so that sorting "10" as text would show
    data = load_dataset(npz(arrays | {key: rename(arrays[key]) for key in ("train_y", "test_y")}))
    assert_same(data, load_dataset(npz(arrays)))
    assert data.classes == tuple(rename(np.unique(arrays["train_y"])).ravel().astype(str))


@pytest.mark.parametrize(
    ("labels", "names", "expected"), [([0, 2], "zyx", ("z", "x")), ([1, 2], "ab", ("a", "b"))]
)
def test_class_names(npz, labels, names, expected):
    arrays = {"train_x": np.eye(4), "train_y": labels * 2, "classes": list(names)}
    assert load_dataset(npz(arrays)).classes == expected


def test_holding_out_keeps_copies_together_and_a_lone_sample_for_training(npz):
    x = np.r_[np.arange(10).repeat(3), 99][:, None]
    data = load_dataset(npz({"train_x": x, "train_y": [0] * 30 + [1]}))
    assert not set(data.train_x.ravel()) & set(data.test_x.ravel())
    assert data.test_y.tolist() == [0] * 6


@pytest.mark.parametrize(
    "form", [lambda x: x.transpose(0, 3, 1, 2), lambda x: x / 255, lambda x: x.astype(np.int64)]
)
def test_images_in_any_layout_and_scale(npz, images, form):
    other = images | {key: form(images[key]) for key in ("train_x", "test_x")}
    data = load_dataset(npz(other), backbone="pixels")
    assert_same(data, load_dataset(npz(images), backbone="pixels"))
    assert pairs(data.test_x, data.test_y) == pairs(images["test_x"].transpose(0, 3, 1, 2), images["test_y"])


def test_grey_images_get_three_equal_channels(npz, images):
    grey = images | {key: images[key][..., 0] for key in ("train_x", "test_x")}
    data = load_dataset(npz(grey), backbone="pixels")
    for channel in range(3):
        assert pairs(data.test_x[:, channel], data.test_y) == pairs(grey["test_x"], grey["test_y"])


GOOD = {"train_x": np.eye(4), "train_y": [0, 0, 1, 1], "test_x": np.eye(4)[:2] / 2, "test_y": [0, 1]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"test_y": None}, "Missing test_y"),
        ({"test_x": [[0] * 4, [0, 0, np.nan, 0]]}, "test_x has a NaN or infinite value in row 1"),
        ({"train_x": np.eye(4) * 1e300}, "train_x has a NaN or infinite value in row 0"),
        ({"train_y": [0, 1, 1]}, "4 samples but train_y has 3"),
        ({"test_x": np.eye(2)}, r"shape \(4,\) in train_x but \(2,\)"),
        ({"train_x": np.zeros((0, 4))}, r"shape \(0, 4\)"),
        ({"train_x": list("abcd")}, "must hold numbers"),
        ({"train_y": np.eye(4)}, "one-hot"),
        ({"train_y": [0, 0.5, 1, 1]}, "whole numbers or strings"),
        ({"train_y": [0] * 4, "test_y": [0, 0]}, "at least two classes"),
        ({"test_y": [0, 5]}, r"no training samples: \['5'\]"),
        ({"classes": ["only"]}, "classes has 1 names"),
        ({"train_y": np.array([0, 0, 1, 1], object)}, "Python objects"),
        ({"train_x": -np.ones((4, 8, 8, 3)), "test_x": -np.ones((2, 8, 8, 3))}, "unnormalised"),
        ({"train_x": np.ones((4, 8, 8, 7)), "test_x": np.ones((2, 8, 8, 7))}, "1, 3 or 4 channels"),
        ({"train_y": [0, 1, 2, 3], "test_x": None, "test_y": None}, "nothing is left to test on"),
        (dict.fromkeys(GOOD) | {"arr_0": [1]}, r"holds \['arr_0'\]"),
    ],
)
def test_bad_arrays_are_explained(npz, change, message):
    with pytest.raises(UserError, match=message):
        load_dataset(npz({key: value for key, value in (GOOD | change).items() if value is not None}))


def test_every_damage_to_a_file_is_refused_or_harmless(tmp_path):
    path = tmp_path / "data.npz"
    np.savez_compressed(path, **GOOD)
    whole, expected = path.read_bytes(), load_dataset(path)
    for length in range(0, len(whole), 40):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match=r"not a whole \.npz"):
            load_dataset(path)
    for place in range(0, whole.index(b"PK\1\2"), 3):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            data = load_dataset(path)
        except UserError:
            continue
        assert_same(data, expected)


def test_size_limit_is_checked_before_reading(npz, monkeypatch):
    monkeypatch.setattr(npz_module, "MAX_BYTES", 100)
    path = npz(GOOD)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(UserError, match="unpacks to over"):
        load_dataset(path)


def test_wrong_sources(tmp_path, npz):
    with pytest.raises(UserError, match="does not exist"):
        load_dataset(tmp_path / "nothing.npz")
    with pytest.raises(UserError, match="Did you mean 'digits'"):
        load_dataset("digit")
    with pytest.raises(UserError, match="holds features"):
        load_dataset(npz(GOOD), backbone="pixels")


@pytest.mark.parametrize(
    "keys",
    [
        "x_train y_train x_test y_test",
        "X_train Y_train X_test Y_test",
        "train_x train_y x_test y_test",
        "train_images train_labels test_images test_labels",
        "trainX trainY testX testY",
        "Xtr ytr Xte yte",
        "train_set_x train_set_y test_set_x test_set_y",
        "train_features train_targets val_features val_targets",
        "X y X_valid y_valid",
        "training_data training_labels dev_data dev_labels",
    ],
)
def test_other_spellings_of_the_keys(npz, keys):
    data = load_dataset(npz(dict(zip(keys.split(), GOOD.values(), strict=True))))
    assert_same(data, load_dataset(npz(GOOD)))
    assert f"test set from {keys.split()[2]}" in data.description


def test_arrays_that_are_not_used_are_named_and_never_unpickled(npz):
    others = {
        "val_x": np.eye(4),
        "val_y": [0] * 4,
        "class_names": np.array(["a", "b"], object),
        "domain": "x",
    }
    data = load_dataset(npz(GOOD | others))
    assert_same(data, load_dataset(GOOD))
    assert "not used: val_x, val_y, class_names, domain" in data.description


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({"query": np.eye(4)}, "query may hold or mark your test set"),
        ({"test_rows": [0, 2]}, "test_rows may hold or mark"),
        ({"split": [0, 1, 0, 1]}, "split may hold or mark"),
        ({"X_test": np.eye(4), "test_data": np.eye(4), "test_y": [0] * 4}, "Both X_test and test_data"),
        ({"x_val": np.eye(4)}, "Missing test_y"),
    ],
)
def test_a_test_set_is_never_made_up_beside_one_that_may_be_there(npz, others, message):
    with pytest.raises(UserError, match=message):
        load_dataset(npz({key: GOOD[key] for key in ("train_x", "train_y")} | others))


@pytest.mark.parametrize("shape", [(5, 1, 1), (1, 1, 5), (1, 5), (5, 1), (1, 5, 1, 1)])
def test_pooled_features_are_features(npz, shape):
    arrays = features()
    pooled = arrays | {key: arrays[key].reshape(-1, *shape) for key in ("train_x", "test_x")}
    assert_same(load_dataset(npz(pooled)), load_dataset(arrays))


@pytest.mark.parametrize(
    ("shape", "high"), [((512, 7, 7), 1), ((512, 4, 4), 1), ((100, 3), 1), ((50, 64), 6), ((2, 8, 8, 3), 1)]
)
def test_feature_maps_and_tokens_are_not_taken_for_images(shape, high):
    x = np.random.default_rng(0).uniform(0, high, (4, *shape))
    with pytest.raises(UserError, match=r"If they are images.*If they are features"):
        load_dataset({"train_x": x, "train_y": [0, 0, 1, 1]}, backbone="pixels")


@pytest.mark.parametrize("split", ["train_x", "test_x"])
@pytest.mark.parametrize(("white", "stray"), [(1, 1.02), (1, -0.05), (255, 260.5)])
def test_an_overshoot_is_clipped_and_changes_no_scale(images, split, white, stray):
    images[split][0, 0, 0, 0] = 255 * (stray > 0)
    scaled = images | {key: images[key] * (white / 255) for key in ("train_x", "test_x")}
    scaled[split][0, 0, 0, 0] = stray
    assert_same(load_dataset(scaled, backbone="pixels"), load_dataset(images, backbone="pixels"))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16])
def test_zeros_and_ones_are_black_and_white(images, dtype):
    masks = images | {key: (images[key] > 127).astype(dtype) for key in ("train_x", "test_x")}
    assert np.unique(load_dataset(masks, backbone="pixels").test_x).tolist() == [0, 255]


def test_twelve_bit_arrays_keep_their_contrast(images):
    deep = images | {key: images[key] * np.uint16(16) for key in ("train_x", "test_x")}
    assert_same(load_dataset(deep, backbone="pixels"), load_dataset(images, backbone="pixels"))


def test_splits_on_two_scales_are_refused(images):
    with pytest.raises(UserError, match="0 to 255 in train_x and from 0 to 1 in test_x"):
        load_dataset(images | {"test_x": images["test_x"] / 255}, backbone="pixels")


def test_arrays_in_memory_are_read_as_a_file_is_and_left_alone(npz):
    arrays = features() | {"train_x": features()["train_x"].astype(np.float32)}
    before = arrays["train_x"].copy()
    assert_same(load_dataset(arrays), load_dataset(npz(arrays)))
    np.testing.assert_array_equal(arrays["train_x"], before)
    table = pd.DataFrame(before).assign(label=[f"c{label:02}" for label in arrays["train_y"]])
    from_table = load_dataset({"train_x": table.drop(columns="label"), "train_y": table["label"]})
    assert_same(from_table, load_dataset({"train_x": before, "train_y": arrays["train_y"]}))


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("u1", (3072,)),
        ("f2", (3072,)),
        ("f4", (3072,)),
        ("f8", (3072,)),
        ("u1", (64, 48)),
        ("f8", (32, 32, 3)),
    ],
)
def test_reading_takes_under_twice_the_size_as_float32(npz, dtype, shape, monkeypatch):
    monkeypatch.setattr(
        blocks, "_BLOCK_VALUES", 2**14
    )  # as small beside this file as it is beside a large one
    x = np.random.default_rng(0).integers(256, size=(500, *shape), dtype=np.uint8).astype(dtype)
    path = npz({"train_x": x, "train_y": np.arange(500) % 2})
    tracemalloc.start()
    data = load_dataset(path, backbone="pixels" if len(shape) > 1 else None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.75 * 4 * x.size
    assert data.train_x.mean(dtype=float) == pytest.approx(127.5, abs=1)
