from collections import Counter

import pytest

from benchmarks import stalls
from benchmarks.contenders import Invalid
from benchmarks.large_inputs import INPUTS, Step
from benchmarks.results import Run
from benchmarks.running import canned_upstream, start
from benchmarks.workloads import ONE_CALL


def test_each_input_ends_as_the_policy_implies(tmp_path):
    with canned_upstream(ONE_CALL, tmp_path) as upstream, start(stalls.GATEWAY, tmp_path, upstream) as server:
        for each in INPUTS.values():
            assert stalls.play(each.script(each.size // 500), server, upstream).total_ms > 0


def test_one_input_runs_alone_with_a_row_for_its_replay(tmp_path):
    outcome = stalls.stalls(Run(tmp_path, rounds=1, inputs=("result",), percent=1))
    whole, replay = outcome.rows.values()
    assert 0 < replay["CPU ms"] < whole["CPU ms"]
    assert [each.figure for each in outcome.targets] == [
        whole[column] for column in ("CPU growth", "Memory growth", "Longest wait ms")
    ]


@pytest.mark.parametrize(
    ("reply", "forwarded", "verdict"), [(b"", b"", "allow"), (b"call", b"secret", "allow"), (b"call", b"", "deny")]
)
def test_a_lost_call_a_leak_or_another_verdict_voids_the_run(reply, forwarded, verdict):
    step = Step(b"", [], {"allow": 1}, {b"call": 1}, {b"secret": 0})
    stalls.check_step(step, b"call", b"", Counter(allow=1))
    with pytest.raises(Invalid):
        stalls.check_step(step, reply, forwarded, Counter([verdict]))
