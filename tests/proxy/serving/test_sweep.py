"""What a gateway clears away by itself."""

from tests.proxy.shared_gateway import POLICY, request
from tests.support.canned import as_json, call, program, response
from tests.support.gateway import eventually


def test_an_idle_program_is_ended_though_a_page_of_others_cannot_be_read(serve, canned):
    """They are as a lost secret leaves them. They expire in the same sweep."""
    gateway, running = serve(canned.url, POLICY), program()
    canned.play(as_json(response(running, call("echo", by=running))))
    assert gateway.post(request()).status_code == 200
    gateway.stop()
    with gateway.store() as store:
        store.execute("UPDATE programs SET used_at = used_at - 2 * 24 * 3600")
        store.execute(
            "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 600) "
            "INSERT INTO programs SELECT 'a' || n, record, 0, status, 0, '' FROM numbers, programs"
        )
        gateway.start()
        eventually(lambda: store.execute("SELECT count(*) FROM programs").fetchall() == [(1,)])
    ended = [(event["status"], event.get("api")) for event in gateway.events("program.ended")]
    assert ended == [("abandoned", "responses")]
