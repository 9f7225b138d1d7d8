"""Both engines give the same answers, on seeded random inputs."""

import asyncio
import random
import re
from decimal import Decimal

import pytest
from msgspec.structs import replace

from gateway.facts import jsontext
from gateway.facts.javascript import outline
from gateway.model.tools import McpServer
from gateway.model.verdicts import strictest
from gateway.policy.loading import OpaServer
from gateway.policy.policy import load_policy
from tests.policy.cases import BOTH, call, decide, outcome, program, result, scene, tool
from tests.support.needs import ROOT
from tests.support.opa import Opa, opa_on_path, write_folder

pytestmark = pytest.mark.usefixtures(opa_on_path.__name__)

BROAD = (ROOT / "tests/policy/engines/broad_policy.yaml").read_text()
EXAMPLES = sorted(path.parent for path in ROOT.glob("policies/examples/*/policy.y*ml"))
ODD = [None, True, False, "", "é\n\0", "\U0001f600", 0, -1, Decimal("1.0"), 2**64 + 1, Decimal("1e-40"), [], {}]
TEXTS = ["2025-01", "https://example.com/a", "https://other.test", "/srv/reports/a", "../a", "git status", "a; rm b"]
SOURCES = ["await tools.{}({{}})", "for (;;) tools.{}()", "tools[{}]()", "eval('https://other.test/{}')", "{} ("]


@pytest.fixture(scope="module")
def opa(tmp_path_factory):
    with Opa(tmp_path_factory.mktemp("opa")) as opa:
        yield OpaServer(opa.url)


class Traffic:
    """Made of the names and values that the policy itself mentions, so that its rules fire."""

    def __init__(self, policy):
        self.spec, self.random = policy.spec, random.Random(0)
        rules = policy.source.rules
        text = " ".join([*rules.sources.values(), jsontext.dumps(rules.data).decode()]) if rules else ""
        self.words = [*re.findall(r'"([^"\s]{1,40})"', text), *TEXTS]
        self.numbers = [*map(Decimal, re.findall(r"\b\d+(?:\.\d+)?\b", text)), 1]
        self.fields = sorted({*re.findall(r"(?:arguments|metadata|value)\.(\w+)", text), "customer_id"})
        self.labels = sorted({label for entry in self.spec.tools.values() for label in entry.labels})
        self.principals = ["app", *(name for entry in self.spec.tools.values() for name in entry.principals or ())]

    def pick(self, choices):
        return self.random.choice(list(choices))

    def some(self, choices, share=0.5):
        return tuple(choice for choice in choices if self.random.random() < share)

    def value(self, constraint=None):
        near = []
        if constraint:
            bounds = [Decimal(bound) for bound in (constraint.min, constraint.max) if bound is not None]
            near += [bound + step for bound in bounds for step in (0, Decimal("1e-12"), Decimal("-1e-12"))]
            near += [f"https://{host.replace('*', 'a')}/" for host in constraint.hosts or ()]
            near += [f"{root}/a" for root in constraint.under or ()]
            near += [address.replace("*", "a") for address in constraint.emails or ()]
            near += [*(constraint.enum or ()), *(["c_1"] if constraint.same_as else ())]
        return self.pick(self.pick([ODD, self.words, self.numbers, *[near] * (12 if near else 0)]))

    def fields_of(self, key):
        found = {name: self.value() for name in self.some(self.fields, 0.7)}
        for location, constraint in self.some(
            self.spec.tools[key].constraints() if key in self.spec.tools else (), 0.9
        ):
            first, *below = location[-1].split(".")
            found[first] = self.value(constraint)
            for name in reversed(below):
                found[first] = {name: found[first]}
        return found

    def declared(self, key):
        name, callers = re.sub(r"[*?]", "x", key), self.pick([BOTH, BOTH, ("direct",)])
        if not name.startswith("mcp:"):
            kind = "builtin" if name.startswith("builtin:") else "function"
            return tool(name, kind, callers, description=self.pick(self.words), hosted=self.random.random() < 0.1)
        label = name[4:].partition(".")[0]
        hosts = self.spec.mcp_servers[label].hosts if label in self.spec.mcp_servers else None
        url = f"https://{self.pick([*(hosts or ()) * 4, 'other.test']).replace('*', 'a')}/"
        return tool(f"mcp:{label}", "mcp", callers, server=McpServer(label=label, url=url))

    def program(self):
        source = self.pick(SOURCES).format(self.pick(["a", *(key for key in self.spec.tools if key.isidentifier())]))
        used = {"calls": Decimal(self.random.randrange(30))}
        return program(size=len(source), outline=outline(source), used=used, had_denial=self.random.random() < 0.2)

    def call(self, key, running):
        by = self.pick([None, running])
        case = call(self.declared(key), self.fields_of(key), "programmatic" if by else "direct", by)
        return replace(case, call=replace(case.call, tool=re.sub(r"[*?]", "x", key)))

    def questions(self):
        keys = self.random.choices([*self.spec.tools, "unlisted"], k=8)
        metadata = {
            name: self.pick(["c_1", "c_1", *self.some(self.words, 0.05)]) for name in self.some(self.fields, 0.9)
        }
        facts = scene(
            self.pick(self.principals), self.pick(["gpt-5", "other"]), labels=self.some(self.labels), metadata=metadata
        )
        running, tools = self.program(), [self.declared(key) for key in keys]
        texts = [self.pick([jsontext.dumps(self.fields_of(key)).decode(), self.pick(self.words)]) for key in keys]
        return facts, tools, running, [self.call(key, running) for key in keys], list(map(result, tools, texts))


async def answers(policy, facts, tools, running, calls, results):
    return (
        await policy.review(facts, tools),
        await policy.judge(facts, [running], calls),
        await policy.check(facts, results),
    )


@pytest.mark.parametrize("folder", [None, *EXAMPLES], ids=lambda folder: folder.name if folder else "standard")
def test_equal_verdicts(folder, opa, tmp_path):
    folder = folder or write_folder(tmp_path, {"policy.yaml": BROAD})
    embedded, served = load_policy(folder), load_policy(folder, opa)
    assert (embedded.revision, embedded.limits) == (served.revision, served.limits)
    traffic, verdicts = Traffic(embedded), set()
    for _ in range(40):
        questions = traffic.questions()
        found = asyncio.run(answers(embedded, *questions))
        assert found == asyncio.run(answers(served, *questions)), questions
        verdicts |= {getattr(strictest(one.findings), "verdict", "allow") for one in found[1].calls}
    assert verdicts >= {"allow", "deny"}


def test_a_number_that_ends_in_zeros_keeps_its_size(opa, tmp_path):
    """OPA 1.17 takes 5000.0 for 5."""
    text = """
        version: 1
        tools:
          t: {arguments: {a: {max: 5}}}
          u: {arguments: {a: {min: 50.0}}}
          v: {arguments: {a: {pattern: '10[.]0'}}}
    """
    folder = write_folder(tmp_path, {"policy.yaml": text})
    asked = [("t", "5000.0"), ("t", "50.00"), ("u", "5"), ("t", "5.0"), ("u", "50.0"), ("v", '"10.0"')]
    for policy in (load_policy(folder), load_policy(folder, opa)):
        found = [outcome(decide(policy, call(name, f'{{"a": {value}}}'))) for name, value in asked]
        assert found == ["deny ARGUMENT_NOT_ALLOWED"] * 3 + ["allow"] * 3
