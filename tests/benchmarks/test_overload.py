from benchmarks import overload
from benchmarks.results import Run


def test_the_write_ahead_log_is_read_while_clients_send(tmp_path):
    outcome = overload.write_ahead_log(Run(tmp_path, clients=2, seconds=0))
    assert outcome.targets[0].figure == max(row["Largest MB"] for row in outcome.rows.values()) > 0
