"""The names that fields, variables and flags are given when they hold a secret."""

import re
from functools import lru_cache
from typing import NamedTuple


class Name(NamedTuple):
    """What a name says of its value."""

    kind: str
    sure: bool = True
    """The name alone makes its value a secret. A `token` may be a coin, and an `auth` a method."""
    denies: bool = True
    """A value that looks like a secret is surely a credential."""


PASSWORD = Name("password")
PERSONAL = frozenset({"cvv", "otp", "pin", "ssn"})
"""Kinds that, like a card number, are hidden only from the log."""

_ISSUERS = (
    "access|api|auth|refresh|bearer|session|id|oauth|bot|secret|private|security|admin|service|deploy|personal"
    "|github|gh|gitlab|slack|npm|pypi|vault|hf|discord|telegram"
)

# How a name ends, in snake case. The first that fits counts.
_ENDINGS = {
    Name("otp"): r"(?:^|_)[th]?otp(?:_?code)?|(?:mfa|2_?fa|two_?factor|one_?time|verification|sms)_?code",
    Name("cvv"): r"(?:^|_|card)(?:cv[vcn]|cv2)(?:_?(?:code|number))?|security_?code"
    r"|card_?verification_?(?:value|number)",
    Name("pin"): r"(?:^|_)pin(?:_?(?:code|number))?",
    Name("ssn"): r"(?:^|_)ssn(?:_?number)?|social_?security(?:_?(?:number|no))?|national_?id(?:_?number)?",
    PASSWORD: r"pass_?(?:word|wd|phrase|code)s?(?:_?(?:confirm(?:ation)?|hash))?|pwd|(?:^|_)(?:pw|psk)|mnemonic"
    r"|(?:db|smtp|ftp|mail|user|admin|root|store|key|require|ssh|mysql|pg|redis|proxy|ansible)_?pass"
    r"|(?:seed|recovery)_?phrase|(?:recovery|backup)_?codes?|^pass",
    Name("api_key"): r"(?:api|access|secret|account|subscription|auth|license|master|consumer|shared)_?keys?"
    r"|secret_key_base",
    Name("private_key"): r"(?:private|priv|signing|encryption|ssh)_?key|client_key_data",
    Name("secret"): r"secrets?(?:_?string)?",
    Name("token"): rf"(?:^|_)(?:{_ISSUERS})_?tokens?|jwt|bearer",
    Name("token", sure=False): r"^token",
    Name("token", sure=False, denies=False): r"token|_pat",
    Name("password", sure=False, denies=False): r"_pass",
    Name("authorization", sure=False): r"auth(?:orization|_?header)?|credentials?|(?:^|_)creds",
    Name("cookie", sure=False): r"cookies?",
}
KINDS = frozenset(name.kind for name in _ENDINGS)

STEMS = (
    rb"pass|pw|psk|phrase|pin|_pat\b|key|secret|security|ssn|token|totp|otp|jwt|bearer|auth|cred|cookie|code|cv"
    rb"|verification|mnemonic|national"
)
"""Every name has one of these near its end, in lower case. Text is searched for them first."""

_VARIANT = r"(?:_?\d\d?|_(?:value|prod|production|staging|dev|test|live|old|new|plain|raw|b64|base64))?$"
_PATTERNS = {name: re.compile(f"(?:{ending}){_VARIANT}") for name, ending in _ENDINGS.items()}
_HANDLES = re.compile(
    r"(?:page|paging|pagination|next|continuation|cursor|idempotency|cancel(?:lation)?)_?token$"
    r"|(?:^|_)(?:sync|delta|resume|prev|previous|start|end|stop|eos|bos|pad|unk|sep|mask|max|per|client_request"
    r"|doc|docx|document|file|folder|sheet|spreadsheet|node|wiki|obj|parent)_token$"
)
_SERVICE_KEY = re.compile(r"(?!.*(?:PUB|PRIMARY|FOREIGN|PARTITION|SORT|CACHE|OBJECT|IDEMPOTENCY|S3))[A-Z0-9_]+_KEY")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_NO_SECRET = re.compile(
    r"(?:^|_)(?:user|username|login|id|name|type|kind|method|mode|scheme|provider|host|url|uri|endpoint|email|account"
    r"|to|recipient|role|scopes?|region|path|file|command|cmd|args|run|script|action|query|sql|address|symbol)$"
)
LONGEST = 48
"""Only so many characters at the end of a name count."""


def name_of(written: str) -> Name | None:
    """Returns what a field, variable or flag of this name holds, if it may be a secret."""
    return _by_ending(written[-LONGEST:])


def name_within(outer: Name | None, key: str) -> Name | None:
    """Returns what an object's member holds. One of `auth` may be a secret, unless it says who, where or what."""
    if (own := name_of(key)) or outer is None or _NO_SECRET.search(_snake(key[-LONGEST:])):
        return own
    return outer if outer.kind == "password" else outer._replace(sure=False)


@lru_cache(maxsize=4096)
def _by_ending(written: str) -> Name | None:
    words = _snake(written)
    if _HANDLES.search(words) or written.startswith("--no-"):
        return None
    found = next((name for name, pattern in _PATTERNS.items() if pattern.search(words)), None)
    return found or (Name("api_key", sure=False, denies=False) if _SERVICE_KEY.fullmatch(written) else None)


def _snake(written: str) -> str:
    return _WORD_BREAK.sub("_", written).lower().strip("_")
