"""This module lists the codes. The source gives each code and its status, and the tables here say what it means."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

import gateway.app  # noqa: F401  It defines every subclass of GatewayError.
from gateway.model.errors import GatewayError
from scripts.markdown import bullets, codes
from scripts.reference import ROOT

ERRORS = {
    "BODY_INVALID": "The body is not JSON, or has a repeated key, a wrong type, deep nesting or broken compression.",
    "IDENTITY_INVALID": "A user, tenant or conversation id is over 512 characters, or is not one text or number.",
    "PATH_INVALID": "The path has a dot segment or a stray character.",
    "QUERY_INVALID": "`starting_after` is not an integer.",
    "THREAD_NOT_ALLOWED": "A Messages request has a `thread`.",
    "TOO_MANY_LANES": "A WebSocket would have over 64 lanes.",
    "invalid_api_key": "The key is not in `clients`, or there are two.",
    "ITEM_NOT_FOUND": "The stored item is an unreleased call, or its answer.",
    "not_found previous_response_not_found": "Under key custody, this client did not make what it names.",
    "REQUEST_TIMEOUT": "The request arrived too slowly.",
    "BODY_TOO_LARGE": "The body is over its limit, or could never fit in `max_buffered_bytes`.",
    "CODING_UNKNOWN": "`Content-Encoding` is not gzip, deflate or zstd.",
    "ROUTE_NOT_ALLOWED": "The gateway cannot govern this route or feature, or the WebSocket handshake is broken.",
    "RATE_LIMITED": "A limit on requests or tokens is used up. `Retry-After` says until when.",
    "TOO_MANY_REQUESTS": "64 requests already wait on this WebSocket.",
    "HTTP_INVALID": "The request is not valid HTTP/1, or asks for a tunnel.",
    "HEADERS_TOO_LARGE": "The request's head is over its limit.",
    "GATEWAY_ERROR": "This is a bug. Report it with the traceback from stderr.",
    "UPSTREAM_ERROR UPSTREAM_INVALID": "The connection failed, or the reply was unreadable or a redirect.",
    "STORE_UNAVAILABLE": "The store failed. Bring the database back, or free the disk.",
    "POLICY_ERROR": "The policy gave no verdict. Bring the OPA server back, or revert a slow rule. If the server "
    "holds another revision, send SIGHUP.",
    "GATEWAY_STOPPING APPROVAL_ABANDONED": "The request outlasted a drain. Raise `drain_timeout` and the grace period.",
    "TOO_MANY_CONNECTIONS BUFFERS_FULL": "The gateway, or this client's share, is full. "
    "It sends `Retry-After`. Add replicas, or raise `max_connections` or `max_buffered_bytes`, and the memory.",
    "AUDIT_SPOOL_FULL": "A sink is too far behind, so mend it. The gateway sends `Retry-After`.",
    "UPSTREAM_TIMEOUT": "Upstream was silent for too long.",
}

POLICY_CODES = {
    "TOOL_NOT_ALLOWED": "The tool is not listed or not declared, or is against `principals` or `skills`.",
    "CALLER_NOT_ALLOWED": "The tool's `callers`, or its declaration, leave out this caller.",
    "ARGUMENTS_INVALID": "The arguments are unreadable, or do not fit the tool's `parameters`.",
    "ARGUMENT_NOT_ALLOWED": "An argument is outside a constraint or `max_total`, or holds a redaction marker.",
    "DESTINATION_NOT_ALLOWED": "A destination is outside `hosts`, `network`, `containers` or `mcp_servers`.",
    "CALL_BUDGET_EXCEEDED TIME_BUDGET_EXCEEDED BYTE_BUDGET_EXCEEDED COST_BUDGET_EXCEEDED": "A budget is spent. "
    "`max_calls` gives the first code, and a limit's `cost_usd` the last.",
    "LIMIT_EXCEEDED": "The call is over one of `limits`.",
    "IDENTITY_MISSING": "The policy needs to know who asked.",
    "DUPLICATE_CALL": "The call repeats an earlier one, against `once`.",
    "LABEL_NOT_ALLOWED": "The conversation has a label that the tool's `after` forbids.",
    "REQUEST_NOT_ALLOWED": "The request is against `requests.models` or `requests.store`.",
    "RESULT_INVALID": "A result does not fit the tool's `output_schema`, or is not the JSON that `redact` needs.",
    "WRITE_AFTER_DENIAL": "The program has had a denial, and this tool writes.",
    "PROGRAM_NOT_ALLOWED": "The program's source holds a credential, is against `programs`, or cannot be proved "
    "under `runs`.",
    "RULE_DENIED": "One of your rules objects, and gives no code of its own.",
    "PROGRAM_STOPPED": "An operator stopped the program.",
    "UNKNOWN_PROGRAM": "The gateway has no record of the program.",
    "BLOCKED": "An operator has blocked the client, tenant, user or tool.",
    "PRICE_UNKNOWN": "A cost budget applies, and the model has no price.",
    "DEFINITION_CHANGED": "The tool's definition does not have its pinned `sha256`.",
    "APPROVAL_REQUIRED": "The call is held. Only the audit log shows this code.",
    "APPROVAL_REJECTED APPROVAL_EXPIRED APPROVAL_ABANDONED TOO_MANY_HOLDS": "The call needed approval, and got none.",
    "APPROVAL_UNKNOWN APPROVAL_USED": "The application approves an unreleased MCP request, or one already sent.",
    "CALL_UNKNOWN": "On the Agents API, the application answers a call that was not released.",
    "RESPONSE_LOST": "The application left or cancelled before it received this call.",
    "RESPONSE_UNKNOWN": "A stored response holds a call that was not released to this client.",
}

ADMIN_CODES = """
    QUERY_INVALID BODY_INVALID REASON_TOO_LONG DECISION_INVALID LOGIN_REQUIRED TOKEN_INVALID APPROVER_NOT_ALLOWED
    NOT_AN_APPROVER OPERATOR_REQUIRED TOKEN_REQUIRED CROSS_SITE_REQUEST CSRF_TOKEN_INVALID HOLD_NOT_FOUND
    PROGRAM_NOT_FOUND CONVERSATION_NOT_FOUND BLOCK_NOT_FOUND ROUTE_NOT_FOUND NOT_ENFORCING HOLD_CLOSED PROGRAM_ENDED
    ALREADY_APPROVED TOO_MANY_BLOCKS BODY_TOO_LARGE TOO_MANY_ATTEMPTS TOO_MANY_STREAMS STORE_UNAVAILABLE
    ISSUER_UNAVAILABLE
"""

_COMPUTED = {"THREAD_NOT_ALLOWED": 400, "RATE_LIMITED": 429}
_COMPUTED |= dict.fromkeys(("ROUTE_NOT_FOUND", "not_found", "previous_response_not_found"), 404)
"""The source does not write these codes and their statuses in one call."""

_CODE = re.compile(r'"([A-Z]+(?:_[A-Z]+)+|BLOCKED|invalid_api_key|(?:previous_response_)?not_found)"')
_VARIABLE = re.compile(r"(PTC_GATEWAY|OTEL|OPENAI|ANTHROPIC|SSL_CERT)_.*|.*_(PROXY|CA_BUNDLE)")
"""A variable of the environment is spelt as a code is."""


def blocks() -> dict[str, str]:
    files = [path for path in (ROOT / "gateway").rglob("*.py") if "simulator" not in path.relative_to(ROOT).parts]
    python = [path.read_text(encoding="utf-8") for path in files]
    rules = (path for path in (ROOT / "policies/standard").rglob("*.rego") if not path.stem.endswith("_test"))
    _check_listed(python + [path.read_text(encoding="utf-8") for path in rules])

    statuses = defaultdict(set, {code: {status} for code, status in _COMPUTED.items()})
    for code, status in _raised(python):
        statuses[code].add(status)

    def status_of(names: str) -> str:
        if not (found := set().union(*(statuses[name] for name in names.split()))):
            raise ValueError(f"The source gives no status beside {names}. Add it to _COMPUTED in {__name__}.")
        return " or ".join(map(str, sorted(found)))

    admin = defaultdict(list)
    for code in sorted(ADMIN_CODES.split(), key=status_of):
        admin[status_of(code)].append(code)
    errors = sorted(ERRORS, key=status_of)
    return {
        "errors": bullets(f"{status_of(names)} {codes(names.split())}: {ERRORS[names]}" for names in errors),
        "policy-codes": bullets(f"{codes(names.split())}: {meaning}" for names, meaning in POLICY_CODES.items()),
        "admin-errors": bullets(f"{status}: {codes(names)}" for status, names in admin.items()),
    }


def _check_listed(sources: list[str]) -> None:
    found = {code for text in sources for code in _CODE.findall(text) if not _VARIABLE.fullmatch(code)}
    listed = set(" ".join([*ERRORS, *POLICY_CODES, ADMIN_CODES]).split())
    if found != listed:
        raise ValueError(f"In {__name__}, add {sorted(found - listed)} and remove {sorted(listed - found)}.")


def _raised(sources: list[str]) -> Iterator[tuple[str, int]]:
    """Yield the code and status of each error that is made as `BadRequest("CODE", message)`, or with a status too."""
    kinds = [GatewayError]
    for kind in kinds:
        kinds += kind.__subclasses__()
    usual = {kind.__name__: kind.status for kind in kinds}
    for node in (node for text in sources if _CODE.search(text) for node in ast.walk(ast.parse(text))):
        match node:
            case ast.Call(ast.Name(name), [ast.Constant(str(code)), _]) if name in usual:
                yield code, usual[name]
            case ast.Call(ast.Name(name), [ast.Constant(str(code)), _, ast.Constant(int(status))]) if name in usual:
                yield code, status
