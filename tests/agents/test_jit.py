"""Kernels in the places where numba is known to cause trouble. Each needs a new process."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from kenyon.agents import kernels

FOLDER = Path(kernels.__file__).parent

KERNELS = """
import numpy as np
import torch

def run_kernels(_=None):
    from kenyon.agents.mushroom.encoders import random_wiring
    from kenyon.agents.plastic import PlasticLayer

    torch.manual_seed(0)
    h = PlasticLayer(25, 32)(torch.ones(16, 2000, 25))[0]
    return h[0, :3].sum().item(), int(random_wiring(64, 100, 6, 0).sum())
"""


def run(tmp_path, code, **environment):
    (tmp_path / "script.py").write_text(KERNELS + code)
    command = [sys.executable, tmp_path / "script.py"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr


def test_a_kernel_runs_where_nothing_is_writable(tmp_path):
    code = """
import tempfile
import numba

def refuse(*args, **kwargs):  # numba tries each folder with a temporary file, and root could write anywhere
    raise PermissionError

tempfile.TemporaryFile = refuse
try:
    numba.njit(cache=True)(refuse)
except RuntimeError:
    from kenyon.agents.mushroom.encoders import random_wiring
assert random_wiring(64, 100, 6, 0).shape == (100, 6)
"""
    run(tmp_path, code)


def test_a_second_process_loads_the_compiled_kernel(tmp_path):
    code = """
from kenyon.agents.kernels.encoding import without_replacement
from kenyon.agents.mushroom.encoders import random_wiring

random_wiring(64, 100, 6, 0)
assert sum(without_replacement.stats.cache_hits.values()) == {}
"""
    for hits in 0, 1:
        run(tmp_path, code.format(hits), NUMBA_CACHE_DIR=str(tmp_path / "cache"))


def test_a_cached_kernel_goes_stale_with_a_helper_or_a_constant_in_another_file(tmp_path):
    copy = shutil.copytree(FOLDER, tmp_path / "copied", ignore=shutil.ignore_patterns("__pycache__"))
    helper = "from copied.jit import kernel\nOFFSET = {}\n@kernel\ndef scaled(x): return {} * x\n"
    caller = (
        "from copied.helper import OFFSET, kernel, scaled\n@kernel\ndef run(x): return scaled(x) + OFFSET\n"
    )
    (copy / "caller.py").write_text(caller)
    for offset, factor in (0, 2), (0, 30), (400, 30):
        (copy / "helper.py").write_text(helper.format(offset, factor))
        command = [sys.executable, "-c", "from copied.caller import run; print(run(1))"]
        assert int(subprocess.check_output(command, cwd=tmp_path)) == offset + factor


def test_kernels_use_nothing_that_their_cache_does_not_watch():
    for path in FOLDER.glob("*.py"):
        assert not re.findall(r"(?:from|import) kenyon(?!\.agents\.kernels)", path.read_text()), path
    for path in [*FOLDER.parent.rglob("*.py"), *(FOLDER.parents[1] / "baselines").rglob("*.py")]:
        assert path.parent == FOLDER or not re.findall(
            r"@kernel|(?:from|import) numba|\.simd", path.read_text()
        )


def test_torchs_thread_count_is_left_alone(tmp_path):
    code = """
torch.set_num_threads(3)
run_kernels()
assert torch.get_num_threads() == 3
"""
    run(tmp_path, code, NUMBA_NUM_THREADS="2")


def test_workers_run_a_kernel_after_their_parent_has(tmp_path):
    code = """
import multiprocessing

if __name__ == "__main__":
    torch.set_num_threads(2)
    expected = run_kernels()
    for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        # One thread, as in torch's data-loading workers.
        with multiprocessing.get_context(method).Pool(1, torch.set_num_threads, [1]) as pool:
            assert pool.map_async(run_kernels, [0]).get(100) == [expected]
"""
    run(tmp_path, code, NUMBA_NUM_THREADS="2")
