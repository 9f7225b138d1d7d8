"""A conversation's items, checked and then sorted into turns and programs."""

from dataclasses import dataclass, field

from gateway.simulator import items
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item
from gateway.simulator.kinds import kind_of_call
from gateway.simulator.pairing import Answered, Pairing
from gateway.simulator.seals import unseal
from gateway.simulator.tools import Toolbox


@dataclass
class Program:
    item: Item
    calls: list[Answered] = field(default_factory=list)
    output: Item | None = None


@dataclass
class UserTurn:
    """A user's message, and what the model has done about it so far."""

    message: str = ""
    programs: list[Program] = field(default_factory=list)
    direct_calls: list[Answered] = field(default_factory=list)
    messages: int = 0


def read_turns(history: list[Item], toolbox: Toolbox) -> list[UserTurn]:
    check_ids(history)
    _check_reasoning(history)
    answered = Pairing(history, toolbox).complete()
    turns = [UserTurn()]
    programs: dict[str, Program] = {}
    for position, item in enumerate(history):
        if item["type"] == "message" and item["role"] == "user":
            turns.append(UserTurn(items.text_of(item["content"])))
        elif item["type"] == "message" and item["role"] == "assistant":
            turns[-1].messages += 1
        elif item["type"] == "program":
            programs[item["call_id"]] = Program(item)
            turns[-1].programs.append(programs[item["call_id"]])
        elif item["type"] == "program_output":
            _running(programs, item["call_id"], "program output").output = item
        elif call := answered.get(position):
            parent = items.program_id_of(item) or (_unfinished(turns[-1]) if call.call.kind.hosted else None)
            needed_by = f"call {call.call_id}"
            calls = turns[-1].direct_calls if parent is None else _running(programs, parent, needed_by).calls
            calls.append(call)
    return turns


def _unfinished(turn: UserTurn) -> str | None:
    """A hosted item need not name its caller, but the model makes no call of its own while a program runs."""
    return turn.programs[-1].item["call_id"] if turn.programs and turn.programs[-1].output is None else None


def _running(programs: dict[str, Program], call_id: str, needed_by: str) -> Program:
    if call_id not in programs:
        raise Rejected(f"No program found with call_id {call_id} for {needed_by}.")
    if programs[call_id].output is not None:
        raise Rejected(f"Program {call_id} had already ended before {needed_by}.")
    return programs[call_id]


def check_ids(history: list[Item]) -> None:
    seen: set[str] = set()
    for item in history:
        is_call = item["type"] == "program" or kind_of_call(item) is not None
        # The `id` of a local shell's output may be its call's call_id.
        own_id = None if item["type"] == "local_shell_call_output" else item.get("id")
        for name in filter(None, [own_id, item.get("call_id") if is_call else None]):
            if name in seen:
                raise Rejected(
                    f"Duplicate item found with id {name}. Remove duplicate items from your input and try again."
                )
            seen.add(name)


def _check_reasoning(history: list[Item]) -> None:
    seen: set[str | None] = set()
    for item, following in zip(history, [*history[1:], None], strict=False):
        if item["type"] == "reasoning":
            name = _reasoning_id(item)
            seen.add(name)
            if following is None or not _follows(following, name):
                raise Rejected(f"Item '{name}' of type 'reasoning' was provided without its required following item.")
        elif kind_of_call(item) and (before := items.reasoning_before(item)) and before[0] not in seen:
            raise Rejected(
                f"Item '{item['id']}' of type '{item['type']}' was provided without its required "
                f"'reasoning' item: '{before[0]}'."
            )


def _reasoning_id(item: Item) -> str | None:
    if not item.get("encrypted_content"):
        return item.get("id")
    name = unseal(item["encrypted_content"])
    if not isinstance(name, str) or name != (item.get("id") or name):
        message = f"The encrypted content for item {item.get('id')} could not be verified."
        raise Rejected(message, code="invalid_encrypted_content")
    return name


def _follows(item: Item, reasoning_id: str | None) -> bool:
    if item["type"] == "reasoning" or not items.is_from_model(item):
        return False
    return items.reasoning_before(item) in (None, (reasoning_id, 0))
