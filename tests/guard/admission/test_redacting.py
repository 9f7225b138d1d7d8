from gateway.guard.admission.redacting import Redacted
from gateway.model.items import Result
from gateway.model.verdicts import Redaction


def test_a_result_is_redacted_once_for_each_redaction():
    result = Result(call_id="call_1", content='{"name":"Ann","ssn":1}')

    def under(field):
        return Redacted(result, "its digest", Redaction(fields=(field,)))

    assert (under("ssn").unread, under("ssn").content()) == (len(result.content), '{"name":"Ann"}')
    assert (under("ssn").unread, under("ssn").content()) == (0, '{"name":"Ann"}')
    assert under("name").content() == '{"ssn":1}'
