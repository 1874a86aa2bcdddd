import shlex
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestCentroid

import kenyon
from kenyon.cli import main
from kenyon.envs import UserError
from kenyon.envs.classes.gym_env import ClassEnv
from kenyon.evaluation.protocols.classes.balanced_accuracy import balanced_accuracy
from kenyon.leaderboard.store import read_entries


def test_the_matrix_is_scikit_learns_nearest_centroid(agent_file, evaluate, blobs):
    entry, data = evaluate(agent_file(), [4], {"jitter": 0}), np.load(blobs)
    order = np.array(entry.runs[0].class_order, int).reshape(5, 2)
    for stage, row in enumerate(entry.runs[0].accuracy_matrix):
        seen = np.isin(data["train_y"], order[: stage + 1])
        model = NearestCentroid().fit(data["train_x"][seen], data["train_y"][seen])
        tests = [np.isin(data["test_y"], pair) for pair in order[: stage + 1]]
        assert row == pytest.approx(
            [model.score(data["test_x"][rows], data["test_y"][rows]) for rows in tests]
        )
    assert entry.metrics["final_accuracy"].mean == pytest.approx(model.score(data["test_x"], data["test_y"]))
    assert entry.metrics["forgetting"].mean > 0 and entry.metrics["passes"].mean == 1


def test_learning_one_sample_at_a_time_reports_forgetting(agent_file, evaluate):
    code = """
        class Agent(Means):
            def learn(self, experience):
                for _, [self.last] in experience.batches(1): pass
            def act(self, x, state): return np.full(len(x), self.last), state
        """
    assert evaluate(agent_file(code)).metrics["forgetting"].mean == 0.5


def test_an_entry_holds_every_setting_the_weights_and_no_path(agent_file, evaluate, tmp_path, blobs):
    agent = agent_file(
        "class Agent(Means):\n  def summary(self): return {'rate': np.float32(2), 'lost': np.nan}"
    )
    entry = evaluate(agent, 2, env_params={"experiences": 3}, out=tmp_path / "out")
    assert read_entries(tmp_path / "out") == ([entry], [])
    assert (entry.agent.name, entry.agent.params) == ("my agent.py:Agent", {"jitter": 0.5})
    assert entry.env.params.keys() == {
        *("scenario", "experiences", "shots", "imbalance"),
        *("class_order", "order_seed", "backbone", "split"),
        *("image_size", "max_passes", "pretraining"),
    }
    assert entry.runs[0].summary == {"rate": 2} and entry.runs[0].test_sizes == [160, 120, 120]
    assert entry.runs[0].class_order != entry.runs[1].class_order
    assert safetensors.numpy.load_file(tmp_path / "out" / entry.runs[1].weights)["means"].shape == (10, 16)
    assert tmp_path.name not in entry.model_dump_json() and blobs.stem not in entry.model_dump_json()


def test_the_entrys_command_repeats_it(agent_file, evaluate, figures, blobs, tmp_path, monkeypatch):
    entry = evaluate(
        agent_file(), [7], {"jitter": 1}, {"class_order": list(range(9, -1, -1)), "split": "validation"}
    )
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main([str(blobs) if word == "DATA" else word for word in shlex.split(entry.provenance.command)[1:]])
    assert figures(read_entries(tmp_path / "results")[0][0]) == figures(entry)


def test_uneven_classes_and_a_class_of_one_sample(agent_file, evaluate, tmp_path):
    y = np.repeat(["a", "b", "c"], [1, 40, 10])
    np.savez(tmp_path / "uneven.npz", train_x=np.c_[y == "b", y == "c", np.arange(51) / 500], train_y=y)
    entry = evaluate(agent_file(), 4, {"jitter": 0}, {"data": tmp_path / "uneven.npz"})
    assert sorted(entry.runs[0].test_sizes) == [0, 2, 8]
    assert entry.metrics["final_accuracy"].values == entry.metrics["average_accuracy"].values == [1] * 4


def test_the_agent_gets_its_seed_device_and_one_thread(evaluate):
    class Spy:
        def __init__(self, observation_space, action_space, *, seed, device="none"):
            draws = np.random.random(), torch.rand(1).item()  # noqa: NPY002
            self.seen = seed, device == "cpu", torch.get_num_threads(), *draws

        def learn(self, experience):
            pass

        def act(self, observations, state):
            return torch.zeros(len(observations), dtype=torch.int64), state

        def summary(self):
            return dict(enumerate(self.seen))

    threads = torch.get_num_threads()
    seen = [tuple(evaluate(Spy, [3], threads=count).runs[0].summary.values()) for count in (1, 3)]
    draws = (
        np.random.RandomState(3).random(),
        torch.rand(1, generator=torch.Generator().manual_seed(3)).item(),
    )
    assert seen == [(3, 1, 1, *draws), (3, 1, 3, *draws)]
    assert torch.get_num_threads() == threads


def test_torch_is_imported_only_if_used_and_seeded_even_if_imported_late(agent_file, blobs):
    late = """
        class Agent(Means):
            def summary(self):
                import torch
                return {"draw": torch.rand(1)}
        """
    script = f"""
import sys, kenyon
run = lambda agent: kenyon.evaluate("ClassIncremental-v0", agent, 1, env_params={{"data": {str(blobs)!r}}})
run({agent_file()!r})
assert not {{"torch", "numba"}} & set(sys.modules)
assert len({{run({agent_file(late, "late.py")!r}).runs[0].summary["draw"] for _ in range(2)}}) == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_agents_own_error_reaches_python_unchanged(agent_file, evaluate):
    with pytest.raises(ZeroDivisionError):
        evaluate(agent_file("class Agent(Means):\n  def before(self, experience): 1 / 0"))


@pytest.mark.parametrize("seeds", [0, -1, 10**18, [], [1, 1], [-1], [2**32], 2.5, "5", range(10**18)])
def test_bad_seeds_are_refused(seeds, agent_file, evaluate):
    with pytest.raises(UserError, match="seed"):
        evaluate(agent_file(), seeds)


def test_a_setting_that_is_a_path_is_recorded_by_its_fingerprint(agent_file, evaluate, tmp_path):
    code = """
        class Agent(Means):
            fingerprints = {"table": lambda path: Path(path).read_text()}
            def __init__(self, *spaces, table: str, **rest): super().__init__(*spaces, **rest)
        """
    (tmp_path / "table").write_text("abc")
    entry = evaluate(agent_file(code), 1, {"table": tmp_path / "table"})
    assert entry.agent.params == {"table": "abc", "jitter": 0.5}
    assert "--set table=PATH" in entry.provenance.command


def test_defaults_of_any_kind_are_recorded(agent_file, evaluate):
    code = """
        import dataclasses, enum, torch
        Rule = enum.Enum("Rule", {"ADD": "add", "MULTIPLY": "multiply"})

        @dataclasses.dataclass
        class Agent(Means):
            observation_space: object
            action_space: object
            seed: int
            rule: Rule = Rule.ADD
            widths: list[int] = dataclasses.field(default_factory=lambda: [4, 2])
            limit: float = np.inf
            dtype: torch.dtype = torch.bfloat16
            activation: object = np.tanh

            def __post_init__(self):
                super().__init__(self.observation_space, self.action_space, seed=self.seed)
            def state_dict(self): return {"half": torch.ones(2, dtype=self.dtype, requires_grad=True)}
        """
    assert evaluate(agent_file(code), 1, {"rule": "multiply"}).agent.params == {
        "rule": "multiply",
        "widths": [4, 2],
        "limit": "inf",
        "dtype": "torch.bfloat16",
        "activation": "tanh",
    }


@pytest.mark.parametrize("env", [ClassEnv, None, 5])
def test_an_environment_that_is_no_id_is_refused(env):
    with pytest.raises(UserError, match="register_env"):
        kenyon.evaluate(env, "ncm")


def test_a_thousand_experiences_make_an_entry(agent_file, tmp_path):
    x, y = np.arange(2000.0)[:, None], np.arange(2000) // 2
    agent = agent_file(
        "class Agent(Means):\n  def act(self, x, state): return x[:, 0].astype(int) // 2, state"
    )
    settings = {"data": {"train_x": x, "train_y": y}, "experiences": 1000, "class_order": "natural"}
    entry = kenyon.evaluate("ClassIncremental-v0", agent, 5, env_params=settings, out=tmp_path / "out")
    assert read_entries(tmp_path / "out") == ([entry], []) and entry.score.mean == 1


def test_other_data_is_not_taken_for_the_environments_own(evaluate, blobs):
    settings = {"data": blobs, "experiences": 1}
    noise = kenyon.evaluate("SplitCIFAR100-v0", "ncm", 1, env_params=settings)
    assert noise.env.other_data and not noise.env.references and not evaluate("ncm").env.other_data


@pytest.mark.parametrize(("copies", "ranked"), [(2, True), (100, False)])
def test_test_samples_that_were_trained_on_are_counted(copies, ranked, evaluate, blobs, capsys):
    data = dict(np.load(blobs))
    data["test_x"][:copies] = data["train_x"][:copies]
    entry = evaluate("ncm", env_params={"data": data}, progress=True)
    assert f"a copy of {copies} of the test" in capsys.readouterr().err and (entry.unranked is None) == ranked


def test_balanced_accuracy_is_scikit_learns():
    labels, answers = np.random.default_rng(0).choice([0, 1, 3], (2, 200), p=[0.7, 0.2, 0.1])
    assert balanced_accuracy(labels, answers) == pytest.approx(balanced_accuracy_score(labels, answers))


def test_a_trivial_agent_on_real_cifar(real_data, agent_file):
    code = """
        class Agent(Means):
            def act(self, x, state): return np.zeros(len(x), int), state
        """
    data = real_data / "cifar100-resnet18.npz"
    entry = kenyon.evaluate("kenyon/SplitCIFAR100-v0", agent_file(code), 1, env_params={"data": data})
    assert entry.runs[0].test_sizes == [400] * 25 and entry.metrics["final_accuracy"].mean == 0.01


@pytest.mark.parametrize("usual", ["bilinear", "bicubic"])
def test_the_command_asks_for_features_that_were_resized_another_way(usual, real_data, monkeypatch):
    monkeypatch.setattr("kenyon.data.backbones.embedding.recipe_of", lambda backbone: [backbone, usual])
    settings = {"data": real_data / "cifar100-vit-b16.npz", "experiences": 2}  # resized bilinearly
    entry = kenyon.evaluate("CIFAR100Inc10-v0", "ncm", 1, env_params=settings)
    assert not entry.env.other_data
    assert entry.provenance.command.endswith("--data DATA") == (usual == "bicubic")
