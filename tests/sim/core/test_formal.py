"""`make formal` runs every proof on both builds. Here each runs on one."""

import pytest

from sim.core.mutants import plant
from spikesieve.errors import CheckError
from spikesieve_sim.formal import BUILDS, PROOFS, __main__
from spikesieve_sim.formal.front import PlaceProof


@pytest.mark.parametrize("name", PROOFS)
def test_proved(name):
    PROOFS[name](BUILDS["adjustable"]).check()


@pytest.mark.parametrize(
    ("fault", "name", "claim"),
    [
        ("buffer overflows", "flow", "the buffer's state"),
        ("epochs don't wait for it", "sweep", "scrubber's state|whole sweep"),
        ("long gaps too short", "time", "virtual time"),
        ("no border mask", "place", "right cell"),
        ("scrubber overwrites events", "decision", "only stale words"),
    ],
)
def test_a_fault_breaks_its_proof(fault, name, claim, monkeypatch):
    plant(fault, monkeypatch)
    with pytest.raises(CheckError, match=claim):
        PROOFS[name](BUILDS["fixed"]).check()


def test_assumptions_that_rule_out_a_cover_fail_the_run(monkeypatch, capsys):
    class Vacuous(PlaceProof):
        def build(self):
            super().build()
            self.assume(self.sync.rst)

    monkeypatch.setattr(__main__, "PROOFS", {"vacuous": Vacuous})
    monkeypatch.setattr(__main__, "BUILDS", {"fixed": BUILDS["fixed"]})
    assert __main__.main() == 1
    assert "can't all happen" in capsys.readouterr().out
