"""The links in a text, as any mail client, chat or browser might find them. What may be a link counts as one."""

import html
import unicodedata
from collections.abc import Iterator

import regex

_FILE_TYPE = regex.compile(
    "avi|bak|bmp|cfg|conf|cpp|css|csv|dll|docx?|eml|exe|gif|gz|heic|html?|ics|ini|ipynb|jpe?g|jsonl?|jsx?|lock|log"
    "|od[pst]|pdf|php|png|pptx?|rar|rb|rtf|sql|svg|tar|tgz|tiff?|tmp|toml|tsv|tsx?|txt|wav|webp|xlsx?|xml|ya?ml"
)
"""None of these file types is a top-level domain, as `md`, `py` and `zip` are."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u30fc"
_LABEL = r"[\w\p{So}-]"
_LOCAL = rf"[[\w\p{{Cf}}.+'=%!#$&*/?^~-]--[{_UNSPACED}]]"
_START = regex.compile(
    r"(?P<scheme>(?<![a-z0-9+])[a-z][a-z0-9+]{0,30}+:[/\\]{2}(?=\S)"
    r"|(?<![a-z0-9])(?:https?|ftp|wss?|mailto|javascript|vbscript|data|tel|sms|xmpp):(?=[^\s*_\"'])"
    r"|(?<![\w/\\:.])//(?=[\w\[]))"
    rf"|(?<!{_LABEL}\.?)(?P<host>{_LABEL}++(?:\.{_LABEL}++)++)(?=(?P<more>/|:[0-9])?)",
    regex.IGNORECASE,
)
_ADDRESS = regex.compile(
    rf"(?<!{_LOCAL})(?={_LOCAL}++@)[.'*~_]*+({_LOCAL}++@[[\w\p{{Cf}}.@-]--[{_UNSPACED}]]++)(?![/\\]|[:?#][^\s*_\"'])",
    regex.VERSION1,
)
_TARGET = regex.compile(
    r"\]\(\s{0,9}+(?:<(?P<target>[^<>]++)>|(?P<target>(?:[^\s()]|\([^\s()]*+\))++))(?:\)|\s)"
    r"|^ {0,3}\[[^\[\]\n]++\]:\s{0,9}+<?(?P<target>[^\s<>]*[/:][^\s<>]*+)>?"
    r"|<(?P<target>(?:https?://|mailto:)[^\s<>|]++)[|>]"
    r"|\b(?:href|src|srcset|action|formaction|poster|background|ping)\s{0,9}+=\s{0,9}+"
    r"""(?:"(?P<target>[^"]*+)"|'(?P<target>[^']*+)'|(?P<target>[^\s>]++))""",
    regex.IGNORECASE | regex.MULTILINE,
)
_CHUNK = regex.compile(r"(?<![^\s<])(?=[^\s<]*?[.:/&%\u2024\u3002\ufe52\uff0e\uff0f\uff1a\uff61])[^\s<]++")
_APART = regex.compile(r"[\"`>\u201c\u201d\u3001\u3002\u300c\u300d\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f]")
_UNSEEN = regex.compile(
    r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}]|\\(?=[.:/-])|(?<=\w)\*{1,3}(?=\.)|(?<=\.)\*{1,3}(?=\w)"
)
_OTHER_DOT = regex.compile(r"(?<=[a-z0-9])(?:\u3002|%2e)(?=[a-z0-9])", regex.IGNORECASE)
_ENTITY = regex.compile(r"&#?\w{1,32};?", regex.ASCII)
_TOP_LEVEL = regex.compile(r"\.(?:(?![a-z]*+[0-9])[^\W\d_]{2}[^.]*+\Z|[a-z]{2,}+[^\x00-\x7f])", regex.IGNORECASE)
"""The last label, or one that runs into other writing."""
_IP = regex.compile(r"(?:0x[0-9a-f]+|[0-9]+)(?:\.(?:0x[0-9a-f]+|[0-9]+)){3}", regex.IGNORECASE)
_CLOSING = ".,;:!?'\"`*_~>]})\u2019\u201d\u2026\u3002\u00bb"


def links(text: str, *, trusted: bool = False) -> Iterator[str]:
    """Yields each link and each email address. A link runs to the next space, less its closing punctuation.

    In a `trusted` text it also ends at a quotation mark, since there a longer reading would only lose the link.
    """
    at, rest = 0, []
    for found in _TARGET.finditer(text):
        target = found["target"].strip().replace("&amp;", "&")
        if target and not target.startswith("#"):
            yield target
            rest.append(text[at : found.start()])
            at = found.end()
    plain = " ".join([*rest, text[at:]])
    for chunk in _CHUNK.findall(_APART.sub(" ", plain) if trusted else plain):
        written = list(_in_chunk(chunk))
        shown = chunk if chunk.isascii() and chunk.isprintable() and not {*"&\\*%"} & {*chunk} else _as_shown(chunk)
        # A link that is disguised stays as it is written, and so equals no plain one.
        is_disguised = shown != chunk and not {*_in_chunk(shown)} <= {*map(_as_shown, written)}
        yield from [chunk] if is_disguised else written


def is_link(value: str) -> bool:
    """Returns whether the whole value is a link, with or without a scheme."""
    found = _START.match(value)
    if not found or len(value.split()) > 1 or not _is_start(found):
        return False
    return bool(found["scheme"] or found["more"]) or value[found.end() :][:1] in ("", "#", "?")


def _in_chunk(chunk: str) -> Iterator[str]:
    addresses = [*_ADDRESS.finditer(chunk)] if "@" in chunk and "//" not in chunk else []
    at = 0
    for start, end, address in [*((*one.span(), one[1]) for one in addresses), (len(chunk), 0, "")]:
        if found := next(filter(_is_start, _START.finditer(chunk, at, start)), None):
            yield _trimmed(chunk[found.start() :].lstrip("_"))
            return
        if "." in (address := address.rstrip(".-_")).partition("@")[2]:
            yield address
        elif address and (found := next(filter(_is_start, _START.finditer(address)), None)):
            yield address[found.start() :]
        at = end


def _is_start(found: regex.Match[str]) -> bool:
    if found["scheme"]:
        return True
    host = str(found["host"]).strip("_")
    stem, _, last = host.rpartition(".")
    if _FILE_TYPE.fullmatch(last.lower()) and not _TOP_LEVEL.search(f"{stem}."):
        return stem[:4].lower() == "www."
    return bool(_TOP_LEVEL.search(host) or _IP.fullmatch(host))


def _trimmed(link: str) -> str:
    kept = link.rstrip(_CLOSING)
    unclosed = kept.count("(") > kept.count(")") and link[len(kept) :].startswith(")")
    return kept + ")" * unclosed


def _as_shown(chunk: str) -> str:
    decoded = _ENTITY.sub(lambda entity: html.unescape(entity[0]), chunk)
    plain = "".join(unicodedata.normalize("NFKC", one) for one in decoded)
    return str(_OTHER_DOT.sub(".", _UNSEEN.sub("", plain)))
