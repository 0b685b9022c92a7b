import pytest

from spikesieve import FilterConfig
from spikesieve.errors import CheckError, MissingToolError
from spikesieve_hw import toolchain
from spikesieve_hw.core import CoreParameters, StreamFilter
from spikesieve_hw.timing import count_xilinx


def test_the_default_core_closes_200_mhz(cli):
    result = cli.json("timing", "--part", "ecp5-25k", "--speed-grade", 6, "--require-mhz", 200)
    assert result["fmax_mhz"] == min(result["routed_mhz"], 212)
    assert 500 < result["luts"] <= 1500
    assert result["brams"] == 16
    assert "ns)" in result["critical_path"]


def test_a_missed_requirement_fails(cli):
    flags = "--part", "ice40-up5k", "--sensor", "1x2", "--seeds", 1, "--require-mhz", 999
    printed = cli("timing", *flags, code=1)
    assert "LUTs" in printed.out
    assert "less than the 999 MHz required" in printed.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sensor", "1280x720"], "--cell 4"),
        (["--radius", 5], "radius of 1 to 4"),
        (["--part", "gw1nr-9"], "no timing model"),
        (["--speed-grade", 9], "speed-grade"),
    ],
)
def test_refusals(cli, flags, message):
    assert message in cli("timing", *flags, code=2).err


def test_xilinx_counts():
    counts = count_xilinx(StreamFilter(CoreParameters(FilterConfig(width=1, height=3000))))
    assert counts["brams"] == 3
    assert min(counts["luts"], counts["flip_flops"]) > 200


def test_a_tools_error_is_one_line(tmp_path):
    with pytest.raises(CheckError, match=r"^yosys failed: ERROR: No such command: polish.*$"):
        toolchain.run("yosys", "-p", "polish", cwd=tmp_path)


def test_a_missing_tool_names_its_extra():
    with pytest.raises(MissingToolError, match=r"yowasp-absent is not installed.*\[fpga\]"):
        toolchain.find("absent")
