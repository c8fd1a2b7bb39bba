"""The shape of optimised code, and its results against the compile-time evaluator's.

In each `.kdsl` file here, `//= COUNT PATTERN` says how often a regular expression matches the PTX
of the next kernel, for sm_90.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
KDSL = os.environ.get("KDSL", str(HERE.parents[1] / "target/release/kdsl"))
FLAGS = re.DOTALL | re.MULTILINE

each_file = pytest.mark.parametrize("source", sorted(HERE.glob("*.kdsl")), ids=lambda p: p.stem)


def kdsl(*arguments: str | Path) -> str:
    done = subprocess.run([KDSL, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@each_file
def test_shape(source: Path) -> None:
    ptx = kdsl("build", source, "--arch=sm_90", "--no-verify", "-o", "-")
    bodies = dict(re.findall(r"\.entry (\w+).*?^\{$(.*?)^\}$", ptx, FLAGS))
    claims = re.findall(r"^//= (\d+) ([^\n]+)(?=.*?^kernel (\w+))", source.read_text(), FLAGS)
    assert {kernel for *_, kernel in claims} == bodies.keys()
    for count, pattern, kernel in claims:
        found = len(re.findall(pattern, bodies[kernel]))
        assert found == int(count), f"`{pattern}` in {kernel}:{bodies[kernel]}"


@each_file
def test_results(source: Path) -> None:
    assert re.search(r"[1-9]\d* passed, 0 failed", kdsl("test", "--unchecked", source))


@pytest.mark.parametrize(
    "body",
    [
        "s[0] = i; out[i] = s[0];",
        "s[i] = 0; s[i ^ 1] = i; s[i] = 1; sync_block(); out[i] = s[i];",
    ],
)
def test_a_checked_build_keeps_the_accesses_that_race(tmp_path: Path, body: str) -> None:
    source = tmp_path / "race.kdsl"
    source.write_text(f"""
        #[block(64)] #[grid(1)]
        kernel k(out: &mut [u32; 64]) {{ shared s: [u32; 64]; let i = thread_idx.x; {body} }}""")
    command = [KDSL, "run", str(source), "--device=cpu"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "error[race]" in done.stderr
