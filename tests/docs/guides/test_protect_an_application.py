from tests.docs.reader import Reader
from tests.support.needs import ROOT


def test_the_learned_policy_admits_what_it_saw_and_denies_a_new_region(tmp_path, upstream):
    with Reader(tmp_path, upstream) as reader:
        reader.follow(ROOT / "docs/guides/protect-an-application.md")
    observed, _, enforced = reader.printed.partition("Nothing would change.")
    assert observed.count('"function_call"') == 6
    assert "risk.unapproved_write" in observed
    assert "ARGUMENT_NOT_ALLOWED" in enforced
    assert '"function_call"' not in enforced
