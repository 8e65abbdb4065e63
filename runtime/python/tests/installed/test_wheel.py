"""What the wheel brings, with nothing else on the path."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from onnx import numpy_helper, save_tensor

import opweave

SCRIPTS = sysconfig.get_path("scripts")
EXAMPLES = Path(__file__).parents[3] / "examples"
X = np.arange(12, dtype=np.float32).reshape(4, 3)


def command(*arguments):
    program = shutil.which("opweave", path=SCRIPTS)
    environment = os.environ | {"PATH": SCRIPTS}
    return subprocess.run([program, *arguments], env=environment, capture_output=True, text=True)


def test_the_package_is_the_installed_one():
    assert Path(opweave.__file__).is_relative_to(sys.prefix)
    assert command("--version").stdout == f"opweave {opweave.__version__}\n"


def test_the_command_passes_a_right_case_and_fails_a_wrong_one(models, tmp_path):
    shutil.copy(models / "scale/2/model.onnx", tmp_path)
    (data := tmp_path / "test_data_set_0").mkdir()
    save_tensor(numpy_helper.from_array(X), data / "input_0.pb")
    for factor, status in [(2, 0), (3, 1)]:
        save_tensor(numpy_helper.from_array(factor * X), data / "output_0.pb")
        done = command("test", tmp_path)
        assert done.returncode == status, done.stdout + done.stderr


def test_the_example_scores_parquet_files(models, tmp_path):
    (tmp_path / "in").mkdir()
    for name, ids in [("a", [0, 1, 2]), ("b", [3])]:
        table = pa.table({"id": ids, "x": X[ids].tolist()})
        pq.write_table(table, tmp_path / "in" / f"{name}.parquet")
    script, model = EXAMPLES / "score_parquet/score_parquet.py", models / "scale/2/model.onnx"
    subprocess.run([sys.executable, script, model, "in", "out"], cwd=tmp_path, check=True)
    scored = pq.read_table(tmp_path / "out").sort_by("id")
    assert scored["y"].to_pylist() == (2 * X).tolist()
