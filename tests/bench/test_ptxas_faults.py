"""The cures for ptxas's faults that show in the machine code, and so need no GPU to check."""

import shutil
from pathlib import Path

import pytest
from programs import KDSL, PTXAS, run

REGRESSIONS = Path(__file__).parents[1] / "fuzz" / "regressions"


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_neighbours_at_a_high_word_stay_apart(tmp_path: Path, arch: str) -> None:
    if not (shutil.which(PTXAS) and shutil.which("nvdisasm")):
        pytest.skip("ptxas or nvdisasm is not installed")
    ptx, cubin = str(tmp_path / "k.ptx"), str(tmp_path / "k.cubin")
    source = str(REGRESSIONS / "high_word_is_not_even.kdsl")
    run([KDSL, "build", source, "--arch", arch, "--no-verify", "-o", ptx])
    run([PTXAS, "-arch", arch, ptx, "-o", cubin])
    opcodes = run(["nvdisasm", "--print-code", cubin]).stdout.split()
    loads = [opcode for opcode in opcodes if opcode.startswith("LDS")]
    assert len(loads) == 6
    assert not any(load.endswith(".64") for load in loads)
