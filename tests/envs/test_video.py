"""`VideoScenes-v0`, on arrays whose frames say which shot they are from, and on videos made here."""

import shutil
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

import kenyon
from kenyon.data import camera, footage
from kenyon.data.readers.clips import Clip, clips_in
from kenyon.envs.scenes.settings import SceneTask
from kenyon.envs.scenes.shots import Shots
from kenyon.envs.scenes.stream import SceneStream

VIDEO = "kenyon/VideoScenes-v0"


@pytest.fixture(scope="module")
def shots():
    rng = np.random.default_rng(0)
    return {
        "x": rng.normal(size=(1500, 1, 30)) + 0.2 * rng.normal(size=(1500, 10, 30)),
        "y": np.arange(1500) % 50,
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_repeat_is_other_frames_of_a_recent_shot_and_lures_share_a_class(seed):
    numbered = np.stack(np.meshgrid(range(2000), range(11), indexing="ij"), 2).astype(np.float32)
    stream = SceneStream("video", 7, 2, 4, 0, None, shots=Shots(numbered, np.arange(2000) % 200))
    x, y = stream.episodes(np.random.default_rng(seed), 20)
    lags, lures, novel = set(), 0, 0
    for scenes, labels in zip(x.reshape(20, -1, 4, 2), y[:, 3::4], strict=True):
        assert (np.diff(scenes, axis=1) == [0, 1]).all()
        shown = scenes[:, 0, 0].tolist()
        for now, shot in enumerate(shown):
            before = shown.index(shot)
            assert labels[now] == (before < now) and shown.count(shot) <= 2
            if labels[now]:
                lags.add(now - before)
                assert not set(scenes[now, :, 1]) & set(scenes[before, :, 1])
            else:
                novel += 1
                lures += any(other % 200 == shot % 200 for other in shown[max(0, now - 7) : now])
    assert lags == set(range(1, 8))
    assert lures / novel > 3 * 7 / 200  # three times chance


def test_the_map_is_fitted_on_training_shots_which_no_test_shows(shots):
    task = SceneTask(None, "video", settings={"data": shots, "variation": 0, "frame_size": 8})
    train, test = task.train.shots.frames, task.test.shots.frames
    assert (len(train), len(test)) == (1200, 300)
    np.testing.assert_allclose(np.cov(train.reshape(-1, 8).T), np.eye(8), atol=0.01)
    assert not {shot.tobytes() for shot in train} & {shot.tobytes() for shot in test}
    shuffled = {name: array[::-1] for name, array in shots.items()}
    assert footage.load_shots(shuffled, 8).fingerprint == task.dataset.fingerprint


def test_a_given_test_set_is_kept_less_its_copies_of_training_shots(shots):
    data = footage.load_shots({"train_x": shots["x"][:100], "test_x": shots["x"][90:150]}, 8)
    assert {shot.tobytes() for shot in data.test_x} == {
        shot.tobytes() for shot in np.float32(shots["x"][100:150])
    }


def test_it_is_a_gymnasium_environment(shots):
    check_env(gym.make(VIDEO, data=shots).unwrapped, skip_render_check=True)
    assert gym.make_vec(VIDEO, 3, data=shots).reset(seed=0)[0].shape == (3, 25)


def test_a_table_passes_and_one_scene_alone_tells_nothing(shots, tmp_path):
    np.savez(tmp_path / "shots.npz", **shots)
    settings = {"data": tmp_path / "shots.npz", "max_interval": 4}
    table, memoryless = (
        kenyon.evaluate(VIDEO, name, 1, env_params=settings) for name in ("window", "memoryless")
    )
    assert table.score.mean == 4
    rates = {lag: (hits, false_alarms) for lag, hits, false_alarms in table.runs[0].rates_by_lag}
    assert rates[4][0] > 0.98 and rates[5][0] < 0.02 and rates[5][1] < 0.02
    stream = SceneTask(None, "video", settings={"data": shots, "variation": 0}).test
    labels = stream.episodes(np.random.default_rng(0), 500).y
    assert memoryless.metrics["accuracy_at_r_max"].mean < (labels[labels >= 0] == 0).mean() + 0.01


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        (lambda x: x, {"interval": 100}, "Too few shots: at interval=100"),
        (lambda x: x[:3], {}, "Too few shots"),
        (lambda x: x[:, :7], {}, "two scenes need 8"),
        (lambda x: x[:, 0], {}, r"\(shots, time, features\)"),
        (lambda x: x[..., :9], {}, "vary in only 9 directions"),
        (lambda x: x * np.nan, {}, "finite"),
        (lambda x: x, {"backbone": "resnet18"}, "holds features"),
    ],
)
def test_what_cannot_work_is_refused_before_training(shots, change, settings, cause):
    with pytest.raises(kenyon.UserError, match=cause):
        kenyon.evaluate(VIDEO, "lstm", 1, env_params={"data": {"x": change(shots["x"])}} | settings)


def write_video(path, greys, frames_each):
    av = pytest.importorskip("av")
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=20, width=32, height=32)
        for grey in np.repeat(greys, frames_each):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), grey, np.uint8))))
        container.mux(stream.encode())
    return Clip((path,), "")


def test_a_video_is_cut_into_shots_and_short_ones_are_left_out(tmp_path):
    clip = write_video(tmp_path / "cuts.MP4", [20, 220, 120, 30], [20, 6, 16, 40])
    assert [shot.mean() for shot in clip.shots(8)] == pytest.approx([20, 120, 30], abs=4)


def test_memory_does_not_grow_with_a_videos_length(tmp_path):
    peaks = []
    for frames in 40, 800:
        clip = write_video(tmp_path / f"{frames}.mp4", [100], frames)
        tracemalloc.start()
        assert len(list(clip.shots(8))) == 1
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


class MeanColours:
    def __init__(self, *_):
        pass

    def __call__(self, frames):
        return frames.mean((1, 2), dtype=np.float32)


@pytest.fixture
def colours(monkeypatch, tmp_path):
    monkeypatch.setenv("KENYON_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("kenyon.data.backbones.encoder.Encoder", MeanColours)
    monkeypatch.setattr(footage, "recipe_of", lambda name: [name, ""])


def test_a_folder_of_videos_is_embedded_once_and_a_broken_one_is_named(tmp_path, colours, monkeypatch):
    (folder := tmp_path / "films").mkdir()
    write_video(folder / "a.mp4", [20, 220, 120], 16)
    write_video(folder / "b.avi", [200, 60, 160], 16)
    shutil.copy(folder / "a.mp4", folder / "copy.mp4")
    data = footage.load_shots(folder, 8)
    assert (data.train_x.shape, data.test_x.shape) == ((5, 8, 3), (1, 8, 3))
    (folder / "broken.mov").write_bytes((folder / "a.mp4").read_bytes()[:100])
    with pytest.raises(kenyon.UserError, match=r"Cannot decode the video .*broken\.mov"):
        footage.load_shots(folder, 8)
    (folder / "broken.mov").unlink()
    monkeypatch.delattr(MeanColours, "__call__")
    assert footage.load_shots(folder, 8).fingerprint == data.fingerprint


def test_still_images_are_filmed(tmp_path, colours):
    pictures = np.random.default_rng(0).integers(256, size=(30, 8, 8, 3), dtype=np.uint8)
    np.savez(tmp_path / "stills.npz", x=pictures, y=np.arange(30) % 2)
    data = footage.load_shots(tmp_path / "stills.npz", 8)
    assert (data.train_x.shape, data.test_x.shape) == ((24, 8, 3), (6, 8, 3))
    assert data.train_x.std(1).all()


def test_frames_are_read_in_counting_order_with_their_folders_as_classes(tmp_path):
    for shot in "set/cats/one", "set/cats/two", "set/dogs/one", "set/dogs/one/masks":
        (tmp_path / shot).mkdir(parents=True)
        for number in range(12):
            Image.new("L", (8, 6), 10 * number).save(tmp_path / shot / f"Frame{number}.png")
    clips = clips_in(tmp_path)
    assert [clip.label for clip in clips] == ["cats", "cats", "dogs"]
    assert next(clips[0].shots(11)).mean((1, 2, 3)).tolist() == list(range(0, 110, 10))


def test_the_camera_moves_smoothly_within_the_picture():
    ramp = np.broadcast_to(np.linspace(0, 255, 32).astype(np.uint8)[:, None], (32, 32, 3)).copy()
    frames = camera.filmed(ramp, 8, np.random.default_rng(1)).astype(float)
    spans, left = frames[:, 0, -1, 0] - frames[:, 0, 0, 0], frames[:, 0, 0, 0]
    assert (spans > 255 * camera.NARROWEST - 10).all()
    assert 0 < np.abs(np.diff(left)).max() < 255 * (1 - camera.NARROWEST) / 8 + 2
