import pytest

from gateway.guard.budgets.estimates import input_of


@pytest.mark.parametrize("lead", [b";base64,", b'"encrypted_content": "'])
def test_a_blob_counts_the_same_wherever_a_piece_of_the_body_ends(lead):
    around = 2**17 + 50
    for before in range(2**17 - 40, 2**17 + 5):
        body = b" " * before + lead + b"A" * 300_000 + b" " * (around - before)
        assert input_of(body) == input_of(b" " * (around + 6000))
