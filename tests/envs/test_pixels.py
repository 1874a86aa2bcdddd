"""Images that are read as they are needed, and the permuted scenario."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

import kenyon
from kenyon.data.datasets import load_dataset, validation_split
from kenyon.envs import UserError
from kenyon.envs.classes.stream import open_stream
from kenyon.evaluation.memory import weigh


def images(count, side=12, channels=3):
    x = np.random.default_rng(0).integers(256, size=(count, side, side, channels), dtype=np.uint8)
    return {"train_x": x, "train_y": np.arange(count) % 2}


def as_folder(root, arrays):
    for number, (image, label) in enumerate(zip(*arrays.values(), strict=True)):
        (root / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(root / str(label) / f"{number}.png")
    return root


@pytest.mark.parametrize("size", [None, 12, 5, 20])
def test_a_folder_gives_what_its_arrays_give(size, tmp_path):
    arrays = images(60)
    held, read = (
        load_dataset(s, backbone="pixels", image_size=size) for s in (arrays, as_folder(tmp_path, arrays))
    )
    assert held.fingerprint == read.fingerprint
    np.testing.assert_array_equal(validation_split(held)[1], validation_split(read)[1])
    originals = load_dataset(arrays, backbone="pixels").train_x.transpose(0, 2, 3, 1)
    resized = [Image.fromarray(x).resize((size or 12,) * 2, Image.Resampling.BILINEAR) for x in originals]
    expected = np.array(resized).transpose(0, 3, 1, 2)
    for index in np.s_[3, -1, 2:9:3, :0, [4, 1, 4], read.train_y == 1, (2, 0), (slice(3), 1, 2), (..., 0)]:
        np.testing.assert_array_equal(read.train_x[index], expected[index], strict=True)
    np.testing.assert_array_equal(held.train_x, expected, strict=True)


def test_memory_stays_flat_as_a_folder_grows_tenfold(tmp_path):
    def peak(count):
        folder = as_folder(tmp_path / str(count), images(count))
        tracemalloc.start()
        stream = open_stream(data=folder, backbone="pixels", image_size=128, experiences=1)
        assert sum(len(y) for _, y in next(stream.experiences(0)).batches(16)) == count * 4 // 5
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)  # which imports all that is needed
    assert peak(400) < 1.3 * peak(40)


def test_to_keep_an_experience_weighs_as_much_as_its_images(tmp_path):
    stream = open_stream(
        data=as_folder(tmp_path, images(40)), backbone="pixels", image_size=64, experiences=2
    )
    kept = next(stream.experiences(0))
    assert weigh([kept])["0"] == pytest.approx(len(kept) * 3 * 64 * 64, rel=0.02)


@pytest.mark.parametrize("source", ["digits", images(20)])
def test_a_size_is_only_for_pixels(source):
    with pytest.raises(UserError, match="backbone=pixels"):
        load_dataset(source, image_size=8)


@pytest.mark.parametrize("channels", [1, 3])
def test_each_experience_has_every_sample_under_its_own_fixed_permutation(channels):
    data = load_dataset(images(40, channels=channels), backbone="pixels")
    for seed in (0, 1):
        stream = open_stream(
            data=data, scenario="permuted", experiences=3, class_order="natural", order_seed=seed
        )
        assert stream.observation_space.shape == (channels, 12, 12) and stream.groups == [(0, 1)] * 3
        for experience in stream.experiences(seed):
            order = np.random.RandomState(experience.index).permutation(channels * 144)
            given = [next(experience.batches(99)), stream.test_set(experience.index)]
            for (x, y), (plain, labels) in zip(
                given, [(data.train_x, data.train_y), (data.test_x, data.test_y)], strict=True
            ):
                expected = plain[:, :channels].reshape(len(plain), -1)[:, order] / np.float32(255)
                assert dict(zip(map(bytes, x), y, strict=True)) == dict(
                    zip((row.tobytes() for row in expected), labels, strict=True)
                )


@pytest.mark.parametrize("data", ["digits", images(200)])
def test_validation_holds_a_sample_out_under_all_its_permutations(data):
    stream = open_stream(
        load_dataset(data, default_backbone="pixels"), "permuted", experiences=3, split="validation"
    )
    trained = {
        np.sort(row, axis=None).tobytes()
        for each in stream.experiences(0)
        for row in next(each.batches(9999))[0]
    }
    held_out = {np.sort(row, axis=None).tobytes() for index in range(3) for row in stream.test_set(index)[0]}
    assert len(set(stream.test_sizes)) == 1 and len(held_out) > 10 and not trained & held_out


def test_ewc_keeps_the_first_permutation_better_than_fine_tuning():
    def first_at_the_end(agent, **settings):
        settings |= {"model": "mlp", "hidden_units": 32, "learning_rate": 0.1, "epochs": 4}
        entry = kenyon.evaluate(
            "SplitDigits-v0", agent, 1, settings, {"scenario": "permuted", "experiences": 5}
        )
        return entry.runs[0].accuracy_matrix[-1][0]

    assert first_at_the_end("ewc", strength=3) > first_at_the_end("finetune") + 0.1


def test_mnist_is_recognised(real_data):
    entry = kenyon.evaluate(
        "PermutedMNIST-v0", "ncm", 1, env_params={"data": real_data / "mnist.npz", "experiences": 2}
    )
    assert not entry.env.other_data and entry.runs[0].test_sizes == [10_000] * 2
    assert entry.runs[0].accuracy_matrix[0][0] == pytest.approx(
        0.82, abs=0.01
    )  # the usual figure for class means
