"""A loaded policy, and the questions that the guard puts to it."""

import asyncio
import hashlib
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from gateway.facts.prices import Prices
from gateway.facts.recent import Recent
from gateway.facts.yamlfile import YamlFile
from gateway.model.errors import ConfigError
from gateway.model.items import Json
from gateway.model.tools import Tool
from gateway.model.vendors import vendor_of
from gateway.model.verdicts import (
    CallCase,
    Finding,
    Judgement,
    Limits,
    Price,
    ProgramFacts,
    Redaction,
    ResultCase,
    ResultDecision,
    Review,
    Scene,
)
from gateway.policy import client_programs, observing
from gateway.policy.advice import Advice
from gateway.policy.causes.places import Places
from gateway.policy.engines.engine import encode, in_parts, one_each
from gateway.policy.language.spec import ModelPrice, Spec
from gateway.policy.limits import Meters
from gateway.policy.loading import Engines, OpaServer, start_engines
from gateway.policy.pack import answers, shipped
from gateway.policy.pack.documents import SUBJECT_BYTES, Documents
from gateway.policy.rego.own import OwnRules
from gateway.policy.source.folder import Source, read_source

INLINE_BYTES = 8 * 2**10
"""Up to here, handing the standard pack's work to a thread would cost about as much as doing it."""

_LARGE_BYTES = 64 * 2**10

_threads = ThreadPoolExecutor(16, thread_name_prefix="policy")
"""For work that is small but may be slow: own rules, SQL, and an OPA server."""

T = TypeVar("T")


class Policy:
    def __init__(self, source: Source | None, opa: OpaServer | None = None) -> None:
        self.source = source
        self.spec = spec = source.file.value if source else Spec(version=1)
        self.engines = start_engines(source, spec, opa)
        # A request that began under this policy may outlive its replacement, so it closes when nothing uses it.
        weakref.finalize(self, _close_apart, self.engines).atexit = False
        rules = source.rules if source else None
        self.own = OwnRules(rules, spec, self.engines.own) if rules and self.engines.own else None
        self.documents = Documents(spec)
        self._places = Places(source, self.documents.keys)
        self._whole: Policy | None = None
        self._views: dict[str | None, Policy] = {}
        self._reviews: Recent[Review] = Recent(20_000, weigh=lambda review: 10 + len(review.tools))
        self._checks: Recent[ResultDecision] = Recent(1024)
        self._advice = Advice(source.file) if source else None
        self._observed = {key for key, entry in spec.tools.items() if entry.mode == "observe"}

        self.revision = self.engines.revision
        self.meters = Meters(spec.limits)
        self.limits = replace(self._ask("limits", {}, Limits), meters=self.meters.all)
        self.prices: Mapping[str, Price] = {model: _price(price) for model, price in spec.prices.items()}
        self.price_table = Prices(self.prices)
        own_holds = bool(rules and "hold" in rules.sets.get("call", ()))
        self.can_hold = own_holds or any(entry.can_hold for entry in spec.tools.values())
        self.can_hold |= any(meter.over == "hold" for meter in self.meters.all)
        programs = spec.programs
        self.reads_source = bool(rules or programs.forbid or programs.hosts or programs.listed_tools_only)
        tests_sources = any(matchers.given_by or matchers.links_from for _, matchers in spec.matchers())
        vouches = any(entry.vouches for entry in spec.tools.values())
        self.traces_values = tests_sources or vouches or bool(rules and rules.read_sources)
        self.labels = {label for entry in spec.tools.values() for label in entry.labels}
        """All that it can give."""
        self.counts_client_programs = (
            spec.budgets.run.programs is not None or spec.budgets.principal.programs is not None
        )
        """Each of them waits for the client, as a direct call does, so the default budget of programs spares them."""
        self.trusts_history = spec.history.unknown == "trusted"
        self.approval_timeout = spec.approvals.timeout
        self.background_timeout = spec.approvals.background_timeout or spec.approvals.timeout
        self.max_open_holds = spec.approvals.max_open
        if source and self._advice:
            self._check_patterns(source.file)
            self._advice.on_load()

    def close(self) -> None:
        self.engines.close()

    def of(self, principal: str) -> "Policy":
        """Returns this policy, with that principal's entry for each tool that has a list of them."""
        whole = self._whole or self
        audience, keys = whole.documents.keys.audience(principal), whole.documents.keys
        if audience not in whole._views:
            if (chosen := keys.of(principal)) is keys:
                return whole
            view = copy(whole)
            view._whole, view.documents = whole, Documents(whole.spec, chosen, whole.documents)
            view._places = Places(whole.source, chosen)
            whole._views.setdefault(audience, view)
        return whole._views[audience]

    @property
    def places(self) -> Places:
        """A reload that only moves lines keeps the policy, and gives it another source."""
        if self._places.source is not (source := (self._whole or self).source):
            self._places = Places(source, self.documents.keys)
        return self._places

    def approvers(self, tool: str) -> tuple[str, ...]:
        """Who may decide this tool's holds. Empty means any approver."""
        key = self.documents.keys.resolve(tool)
        return () if key is None else tuple(self.spec.tools[key].approvers)

    def labels_of(self, tool: str, inner: Sequence[str] | None = ()) -> Sequence[str]:
        """`inner` is as in a `ResultCase`."""
        if not self.labels or self.documents.client_programs.may_call_any(tool, inner):
            return sorted(self.labels)
        keys = filter(None, map(self.documents.keys.resolve, (tool, *(inner or ()))))
        return [label for key in keys for label in self.spec.tools[key].labels]

    def redaction_of(self, tool: str) -> Redaction:
        """A result whose tool has no name may be any tool's."""
        return self.documents.redaction_of(tool)

    async def admit(self, scene: Scene, tools: Sequence[Tool]) -> tuple[Finding, ...]:
        """Returns what own rules find about a request as a whole."""
        if self.own and self.own.asks("request") and scene.request.generates:
            return await self._on_thread(SUBJECT_BYTES * len(tools), partial(self.own.admit, scene, tools))
        return ()

    async def review(self, scene: Scene, tools: Sequence[Tool]) -> Review:
        if (policy := self.of(scene.principal)) is not self:
            return await policy.review(scene, tools)
        request = {"model": scene.request.model, "store": scene.request.store, "generates": scene.request.generates}
        others = [*scene.request.fallbacks, *(model for tool in tools for model in tool.models)]
        priced = scene.priced and all(
            map(self.price_table.at(vendor_of(scene.request.api)).known, scene.request.fallbacks)
        )
        shared = {"principal": scene.principal, "request": request | {"other_models": others}, "priced": priced}
        documents = [self.documents.declarations.tool(tool) for tool in tools]
        shown = encode([shared, documents])
        # The key is all that Rego is shown. The hashes are for the audit log, which keeps its events by the review.
        key = hashlib.sha256(shown + encode([tool.sha256 for tool in tools])).digest()
        if (review := self._reviews.get(key)) is None:
            review = self._reviews.put(key, await self._run(len(shown), lambda: self._review(shared, tools, documents)))
        if self.own and self.own.asks("tool"):
            review = await self._on_thread(len(shown), partial(self.own.review, scene, tools, review))
        if self._observed:
            kept = (
                observing.tool_decision(tool, one, self.spec.programs.enabled) if self._observes(tool.name) else one
                for tool, one in zip(tools, review.tools, strict=True)
            )
            review = replace(review, tools=tuple(kept))
        return review

    async def judge(self, scene: Scene, programs: Sequence[ProgramFacts], calls: Sequence[CallCase]) -> Judgement:
        if (policy := self.of(scene.principal)) is not self:
            return await policy.judge(scene, programs, calls)
        if not programs and not calls:
            return Judgement()
        size = sum(map(self.documents.work, calls))
        size += SUBJECT_BYTES * sum(1 + len(one.outline.urls) + len(one.outline.tools) for one in programs)
        judgement = await self._run(size, lambda: self._judge(scene, programs, calls))
        if self.own:
            # Own rules count the earlier calls that will be released, and so those that are only observed.
            own = partial(self.own.judge, scene, programs, calls, self._lifted(calls, judgement))
            judgement = await self._on_thread(size, own)
        if self.meters.all:
            counted = (self.meters.add_to(one, scene, case) for case, one in zip(calls, judgement.calls, strict=True))
            judgement = replace(judgement, calls=await self._run(size, lambda: tuple(counted)))
        return self._lifted(calls, judgement)

    async def check(self, scene: Scene, results: Sequence[ResultCase]) -> tuple[ResultDecision, ...]:
        if (policy := self.of(scene.principal)) is not self:
            return await policy.check(scene, results)
        cases = [self.documents.client_programs.result_cases(case) for case in results]
        decisions = iter(await self._check_each(scene, [one for own in cases for one in own]))
        return tuple(
            client_programs.merged([*islice(decisions, len(own))], self.labels_of(case.tool_name, case.inner))
            for case, own in zip(results, cases, strict=True)
        )

    async def _check_each(self, scene: Scene, results: Sequence[ResultCase]) -> tuple[ResultDecision, ...]:
        size = sum(len(case.result.content) for case in results if self.documents.reads_content(case))
        decisions = await self._run(size, lambda: self._check(results))
        if self.own and self.own.asks("result"):
            size = sum(SUBJECT_BYTES + case.size for case in results)
            decisions = await self._on_thread(size, partial(self.own.check, scene, results, decisions))
        decided = zip(results, decisions, strict=True)
        return tuple(observing.result_decision(one) if self._observes(case.tool_name) else one for case, one in decided)

    def _lifted(self, calls: Sequence[CallCase], judgement: Judgement) -> Judgement:
        if not self._observed:
            return judgement
        decided = zip(calls, judgement.calls, strict=True)
        kept = (observing.call_decision(one) if self._observes(case.call.tool) else one for case, one in decided)
        return replace(judgement, calls=tuple(kept))

    def _observes(self, tool: str) -> bool:
        return bool(self._observed) and self.documents.keys.resolve(tool) in self._observed

    async def _run(self, size: int, work: Callable[[], T]) -> T:
        return work() if size <= INLINE_BYTES and self.engines.server is None else await self._on_thread(size, work)

    async def _on_thread(self, size: int, work: Callable[[], T]) -> T:
        """Large work takes a thread of its client's share, so that it cannot fill those that small work needs."""
        if size > _LARGE_BYTES and self.engines.server is None:
            return await asyncio.to_thread(work)
        return await asyncio.wrap_future(_threads.submit(work))

    def _ask(self, question: str, document: Json, shape: type[T]) -> T:
        return self.engines.standard.ask(shipped.entrypoint(question), document, shape)

    def _review(self, shared: dict[str, Json], tools: Sequence[Tool], documents: list[dict[str, Json]]) -> Review:
        parts = [
            self._ask("review", shared | {"tools": part}, answers.Review) for part in in_parts(map(encode, documents))
        ]
        decisions = one_each([decision for part in parts for decision in part.tools], tools)
        if self._advice:
            for tool, document, decision in zip(tools, documents, decisions, strict=True):
                self._advice.on_review(tool, document["entry"], decision, self.places)
        return Review(findings=parts[0].findings, tools=tuple(decision.record() for decision in decisions))

    def _judge(self, scene: Scene, programs: Sequence[ProgramFacts], calls: Sequence[CallCase]) -> Judgement:
        shared = self.documents.scene(scene)
        parts: list[answers.Judgement] = []
        for part in in_parts(encode(self.documents.call(case, scene.run.id)) for case in calls):
            document = shared | {"programs": [] if parts else [*map(self.documents.program, programs)], "calls": part}
            parts.append(self._ask("judge", document, answers.Judgement))
        decided = zip(calls, one_each([one.record() for part in parts for one in part.calls], calls), strict=True)
        return Judgement(
            programs=one_each(parts[0].programs, programs),
            calls=tuple(replace(one, is_counted=False) if case.carries_calls else one for case, one in decided),
        )

    def _check(self, results: Sequence[ResultCase]) -> tuple[ResultDecision, ...]:
        # The standard rules are shown nothing but a result's own facts, so equal facts share a decision.
        documents = [encode(self.documents.result(case)) for case in results]
        decided = {document: decision for document in documents if (decision := self._checks.get(document))}
        if new := [document for document in dict.fromkeys(documents) if document not in decided]:
            answered: list[answers.Result] = []
            for part in in_parts(new):
                answered += self._ask("check", {"results": part}, list[answers.Result])
            for document, answer in zip(new, one_each(answered, new), strict=True):
                decided[document] = self._checks.put(document, answer.record())
        return tuple(decided[document] for document in documents)

    def _check_patterns(self, file: YamlFile[Spec]) -> None:
        for location, matchers in file.value.matchers():
            if matchers.pattern and not self._ask("compiles", {"pattern": matchers.pattern}, bool):
                self.close()
                raise ConfigError(
                    f"{file.where(*location, 'pattern')}: the policy engine cannot compile this pattern. "
                    r"Close any \Q with \E, and write a control character as an escape, such as \x00."
                )


def load_policy(folder: Path | None, opa: OpaServer | None = None) -> Policy:
    """From a folder or a bundle. With neither, the policy lists nothing."""
    return Policy(None if folder is None else read_source(folder, embedded=opa is None), opa)


def _close_apart(engines: Engines) -> None:
    """The collector can call this at any point, even while its thread holds a lock that closing takes."""
    threading.Thread(target=engines.close, daemon=True).start()


def _price(price: ModelPrice) -> Price:
    return Price(
        input=price.input,
        cached_input=price.input if price.cached_input is None else price.cached_input,
        cache_write=price.input if price.cache_write is None else price.cache_write,
        output=price.output,
    )
