"""Takes what the policy keeps back out of a result, and out of a message that quotes results."""

import sys

from gateway.audit.sanitise import without_any_credential
from gateway.facts import jsontext
from gateway.facts.fields import rewritten, without_fields
from gateway.facts.recent import Recent
from gateway.guard.conversation.quotes import Quote, Quoting
from gateway.guard.request_state import RequestState
from gateway.model.items import Result
from gateway.model.verdicts import Redaction
from gateway.state.records import Checked

_redacted: Recent[str] = Recent(24 * 2**20, weigh=lambda text: 400 + sys.getsizeof(text))
"""A history brings each result back with every request."""


def redact(result: Result, redaction: Redaction | None) -> str:
    if redaction is None or result.approves:
        return result.content

    def change(text: str) -> str:
        text = without_fields(text, redaction.fields) if redaction.fields else text
        return without_any_credential(text) if redaction.credentials else text

    return rewritten(result.content, change, is_text=result.is_text)


class Redacted:
    """This is a `Redactor` for one result, which does its work once. `digest` covers the content and its call."""

    def __init__(self, result: Result, digest: str, redaction: Redaction) -> None:
        self._result, self._redaction = result, redaction
        self._key = digest, result.is_text, result.approves, redaction
        self._content = _redacted.get(self._key)

    @property
    def unread(self) -> int:
        """This many characters have yet to be worked on."""
        return len(self._result.content) if self._content is None else 0

    def content(self) -> str:
        if self._content is None:
            self._content = redact(self._result, self._redaction)
            if self._content != self._result.content:  # Else its verdict has no redaction, and nobody asks again.
                _redacted.put(self._key, self._content)
        return self._content

    def __call__(self, result: Result) -> str:
        """A result that lists tools may have been narrowed since."""
        return self.content() if result == self._result else redact(result, self._redaction)


class QuotingMessage:
    """A known call's result is changed as its verdict says. Other JSON loses the fields of any tool it may be from."""

    def __init__(self, state: RequestState, quoting: Quoting) -> None:
        policy = state.policy
        self.verdicts: dict[int, Checked] = {}
        """By where each quote of a known call's result begins."""
        self._text = quoting.text
        self._of_any_tool = policy.redaction_of("") if state.enforcing else Redaction()
        behind = policy.documents.client_programs.behind
        tools = {tool for call in quoting.calls for tool in (call.tool, *behind(call.tool, call.inner))}
        named = {field for tool in tools for field in policy.redaction_of(tool).fields}
        is_vouched = quoting.is_known or policy.trusts_history
        self._fields = [field for field in self._of_any_tool.fields if field in named or not is_vouched]
        is_read = quoting.calls or self._of_any_tool != Redaction()
        self.quotes = list(quoting.quotes(state.principal)) if is_read else []

    def reworded(self) -> str | None:
        """Returns None if nothing has to change."""
        pieces, at = [], 0
        for quote in self.quotes:
            if (new := self._changed(quote)) is not None:
                pieces += [self._text[at : quote.start], new]
                at = quote.end
        return "".join([*pieces, self._text[at:]]) if pieces else None

    def _changed(self, quote: Quote) -> str | None:
        if quote.result is None:
            old = self._text[quote.start : quote.end]
            names_one = any(field.rpartition(".")[2].casefold() in old.casefold() for field in self._fields)
            return new if names_one and (new := without_fields(old, self._fields)) != old else None
        checked = self.verdicts.get(quote.start) if quote.call else Checked(redaction=self._of_any_tool)
        if checked is None or not checked.enforced:
            return None
        if checked.denial:
            content = f"{checked.denial.code}: {checked.denial.message}"
        elif (content := redact(quote.result, checked.redaction)) == quote.result.content:
            return None
        return jsontext.dumps({**quote.value, quote.content_key: content}).decode()
