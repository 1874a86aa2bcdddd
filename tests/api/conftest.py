import pytest

from kenyon.cli import main

GUESS = """
import numpy as np

class Guess:
    "Guesses among the classes seen."
    tasks = {"classes"}

    def __init__(self, observation_space, action_space, *, seed, rule="uniform"):
        self.seen = np.zeros(0, int)

    def learn(self, experience):
        print("learning")
        self.seen = np.concatenate([self.seen, *(y for _, y in experience.batches(64))])

    def act(self, observations, state):
        return np.random.choice(self.seen, len(observations)), state

class Crash(Guess):
    def learn(self, experience):
        {}["key"]
"""


@pytest.fixture
def kenyon(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder that holds guess.py, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "guess.py").write_text(GUESS)

    def command(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code, *capsys.readouterr()

    return command
