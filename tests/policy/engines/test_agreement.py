"""Every builtin that the embedded engine has gives the real `opa`'s answer, or none."""

import json
import random
import re
import subprocess
from collections import Counter
from decimal import Decimal

import msgspec
import pytest

from gateway.policy.engines import embedded
from gateway.policy.engines.builtins import table
from gateway.policy.engines.engine import Undecided
from gateway.policy.loading import embed
from gateway.policy.rego.opa import wasm_in
from tests.policy.engines import expressions
from tests.support import needs

NAMES = list(expressions.EXPRESSIONS)
EACH = 60


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agreement")
    (folder / "a.rego").write_text(expressions.module())
    subprocess.run([needs.program("opa"), "build", "-twasm", "-eagreement/answers", "a.rego"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def engine(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedded, "_decode", msgspec.json.Decoder(float_hook=Decimal).decode)
        engine = embed(wasm_in(folder / "bundle.tar.gz"), {})
        yield engine
        engine.close()


def from_opa(folder, cases):
    command = [needs.program("opa"), "eval", "--stdin-input", "--data=a.rego", "data.agreement.answers"]
    done = subprocess.run(command, input=msgspec.json.encode(cases), cwd=folder, capture_output=True, check=True)
    return json.loads(done.stdout, parse_float=Decimal)["result"][0]["expressions"][0]["value"]


def answer(engine, expression, *operands):
    return engine.ask("agreement/answers", [[NAMES.index(expression), *operands, None, None][:4]], list)[0]


def test_seeded_operands(folder, engine):
    cases = list(expressions.cases(random.Random(11), EACH))
    wrong, refused = [], Counter()
    for (place, *operands), expected in zip(cases, from_opa(folder, cases), strict=True):
        try:
            if (found := answer(engine, NAMES[place], *operands)) != expected:
                wrong.append((NAMES[place], msgspec.json.encode(operands), expected, found))
        except Undecided:
            refused[NAMES[place]] += 1
    assert wrong == []
    # Refusing everything would be no agreement.
    assert refused.total() < len(cases) / 20
    assert max(refused.values()) < EACH * 0.6


@pytest.mark.parametrize(
    ("expression", "operands", "expected"),
    [
        ("glob.match(a, b, c)", ["*DROP TABLE*", None, "BEGIN;\nDROP TABLE t;"], True),
        ("glob.match(a, b, c)", ["**/{*.env,*.pem}", ["/"], "src/a.txt"], False),
        ("glob.match(a, b, c)", ["**.{env,pem}", ["/"], "café/a.pem"], True),
        ("glob.match(a, b, c)", ["*.example.com", [], "a.b.example.com"], False),
        ("net.cidr_contains(a, b)", ["10.0.0.0/8", "::ffff:10.1.1.1"], True),
        ("to_number(a) > 100", ["+500"], True),
        ("regex.match(a, b)", ["(?<verb>DROP) (?P<what>TABLE)", "DROP TABLE t"], True),
        ("ceil(a)", [-0.5], 1),
        ("json.is_valid(a)", ["[1,]"], False),
        ("base64.decode(a)", ["cm0g\nLXJm"], "rm -rf"),
        ("sprintf(a, b)", ["%s: %.2f of %d, %v", ["a", 1.5, 3, ["b"]]], 'a: 1.50 of 3, ["b"]'),
    ],
)
def test_known_differences_are_answered_as_opa_does(folder, engine, expression, operands, expected):
    [theirs] = from_opa(folder, [[NAMES.index(expression), *operands, None, None][:4]])
    assert answer(engine, expression, *operands) == theirs == [expected]


@pytest.mark.parametrize(
    ("expression", "operands"),
    [
        ("array.slice(a, b, c)", [[1, 2], 2**63 - 1, 7]),
        ("a + b", [msgspec.Raw(b"1e999999999"), 1]),
        ("bits.lsh(a, b)", [1, 2**40]),
        ("product(a)", [[msgspec.Raw(b"1e399")] * 1000]),
        ("replace(a, b, c)", ["a" * 10**5, "", "b" * 10**5]),
        ("concat(a, b)", ["a" * 10**5, [""] * 10**4]),
        ("regex.match(a, b)", ["(?P<n>[ab]*a[ab]{999})", "ab" * 10**6]),
        ("json.unmarshal(a)", ["[" * 10**5]),
    ],
)
def test_operands_beyond_the_limits_are_refused(engine, expression, operands):
    with pytest.raises(Undecided):
        answer(engine, expression, *operands)


@pytest.mark.parametrize("expression", ["lower(a)", "upper(a)"])
def test_the_case_of_every_letter(folder, engine, expression):
    letters = [letter for letter in map(chr, range(0x20000)) if letter.swapcase() != letter]
    expected = from_opa(folder, [[NAMES.index(expression), letter, None, None] for letter in letters])
    refused = 0
    for letter, theirs in zip(letters, expected, strict=True):
        try:
            assert answer(engine, expression, letter) == theirs
        except Undecided:
            refused += 1
    assert refused < len(letters) / 20


def test_every_listed_builtin_has_an_expression():
    section = (
        (needs.ROOT / "docs/reference/rego.md").read_text().partition("these builtins:\n\n")[2].partition("\n\n")[0]
    )
    listed = set(re.findall(r"`([\w.*]+)`", section)) - {"subset"}
    listed |= {builtin.name for builtin in table.REDIRECTED if builtin.name[0].isalpha()}
    called = re.findall(r"([\w.]+)\(", " ".join(NAMES))
    assert len(listed) > 50
    assert [name for name in listed if not any(re.fullmatch(name.replace("*", ".*"), one) for one in called)] == []
