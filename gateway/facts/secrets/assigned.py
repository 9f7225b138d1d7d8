"""The values that follow a secret's name in text: in settings, flags, headers, source code and prose.

A word with no quotes is a value in a setting. In source code it is a variable, and in prose it is just the next word.
"""

import re
import string
from collections.abc import Iterator
from functools import partial

from gateway.facts import scans
from gateway.facts.scans import fit
from gateway.facts.secrets import looks, values
from gateway.facts.secrets.names import LONGEST, PERSONAL, STEMS, Name, name_of
from gateway.facts.secrets.quoting import Quotes
from gateway.facts.secrets.spans import APPROVER, LOG, MESSAGE, PROGRAM, RESULT, Span

_NAMED = re.compile(
    rb"(?:" + STEMS + rb")[\w-]{0,24}+(?:"
    rb"""(?P<pair>["']?,?\s{1,80}+["']?value["']?[:=] ?)"""
    rb"""|(?P<typed>: ?[\w\[\]|.]{1,30}+ = (?=["']))"""
    rb"""|(?P<sign>(?:\\*+["']\]?)?[ \t]*+(?::=|=>|=(?!=)|:(?!:))[ \t]*+)"""
    rb"""|(?P<comma>["'], ?(?=["']))"""
    rb"|(?P<tag>>)"
    rb"|(?P<verb> (?:is|was|to):? )"
    rb"|(?P<space>[ \t]++))"
)
_AFTER_A_NAME = rb"""["',\s\v:=\\>]"""
LEAD = (rb"(?i)(?:" + STEMS + rb")[\w-]*" + _AFTER_A_NAME).decode()
"""A text in which RE2 does not find this has no name with a value."""
_LEAD = re.compile(rb"(?:" + STEMS + rb")[\w-]{0,24}+" + _AFTER_A_NAME)
_PIECE = 2**14
_NAME_CHARACTERS = (string.ascii_letters + string.digits + "_-").encode()
_QUOTED = re.compile(
    rb"""[bfr]?(?:(")((?:[^\n"\\]++|\\.)*+)"|(')([^\n']*+)'|(\\++")([^\n"\\]*+)\\++"|(`)([^\s`/]++)`)(?!\w)"""
)
_OPEN_QUOTE = re.compile(rb"""\\*+["']""")
_BETWEEN_STRINGS = re.compile(rb"[\s,;)\]}]|[+.].*[+.]$")
_ELEMENT = re.compile(rb"[^<\n]{1,200}+(?=</\w)")
_REST_OF_WORD = re.compile(rb"""[^\s"'`]{1,64}+""")
_NEXT_SETTING = re.compile(rb"[;&,][\w.-]++=|\$[({]")
_CALLED = re.compile(rb"[(\[]|<\w|\{(?!\w)")
_CALLED_PLAINLY = re.compile(rb"""[(\[][)"']""")
_ARGUMENT_END = re.compile(rb"\)|,(?:\s|\Z)")
_LINE_START = re.compile(rb"(?:^|\n|\\n)(?:[ \t]*+\d++[\t:])?[+-]?(?P<indent>[ \t]*+)(?:- |# ?|export )?[\w.]*+\Z")
_LINE_END = re.compile(rb"[ \t]*+(?:\r?\n(?![ \t]{0,80}+[)}])|\r?\Z|\\n)| ++#")
_PHRASE = re.compile(rb"(?:[\w!@-]++ ){1,24}+[\w!@-]++(?=\r?\n|\Z)")
_SENTENCE = re.compile(rb"(?i)\b(?:the|an?|to|of|for|is|it|in|if|or|not|your|please|used?|new|await|str|string)\b")
_TYPE = re.compile(rb"(?:[A-Z][a-z]++)*(?:Str|String|Bytes|Type|Token|Key|Config|Field|Hash)|[A-Za-z_]\w*+\[")
_MEMBER = re.compile(
    rb"(?:self|this|args|opts|options|config|cfg|settings|process|os|req|request|var|local)\.[\w.]++"
    rb"|[A-Za-z_][\w.]{0,80}\.\w{0,40}(?i:password|token|secret|key)"
)
_SETTER = re.compile(rb"(?:\bsetx?|\bENV|\bsetenv) [\w./:]*+\Z")
_READ_AGAIN = 100
"""A word up to this long that hid nothing is searched for names of its own. A longer one would make that quadratic."""


def spans(data: bytes, quotes: Quotes) -> Iterator[Span]:
    reader = Reader(data, quotes)
    for match in _names(data.lower()):
        form = match.lastgroup or ""
        name_end, start = match.span(form)
        if name_end > reader.done:
            head = data[max(0, name_end - 2 * LONGEST) : name_end]
            before = head.rstrip(_NAME_CHARACTERS)
            written = head[len(before) :]
            if name := name_of(written.decode()):
                yield from reader.after(before, written, name, form, data[name_end:start], start)


def _names(lower: bytes) -> Iterator[re.Match[bytes]]:
    """Searches a long text a piece at a time, since no other thread runs during one search."""
    if len(lower) <= scans.LONG:
        yield from _NAMED.finditer(lower)
        return
    done = 0
    for piece in range(0, len(lower), _PIECE):
        for lead in _LEAD.finditer(lower, piece, piece + _PIECE + LONGEST):
            if done <= (start := lead.start()) < piece + _PIECE and (match := _NAMED.match(lower, start)):
                yield match
                done = match.end()


class Reader:
    """Reads the values of one text, from its start to its end."""

    def __init__(self, data: bytes, quotes: Quotes) -> None:
        self._data = data
        self._quotes = quotes
        self.done = 0

    def after(self, before: bytes, written: bytes, name: Name, form: str, sign: bytes, start: int) -> list[Span]:
        """The secrets in the value at `start`, which follows `before`, the name as it is `written`, and a `sign`."""
        data, is_flag = self._data, written.startswith(b"-")
        if name.kind in PERSONAL:
            return self._personal(start, name)
        if form == "sign":
            return self._assigned(before, written, name, sign, start)
        if form == "tag":
            element = _ELEMENT.match(data, start) if before.endswith(b"<") else None
            return [*values.in_literal(data, *element.span(), name, lambda: False)] if element else []
        if form == "typed":
            return self._quoted(start, name) or []
        if form == "pair" or (is_flag and form != "verb") or (not written.isalpha() and _SETTER.search(before)):
            return self.argument(start, name)
        if (form == "comma" and before[-2:-1] != b"(") or (form == "space" and written.lower() == b"pass"):
            return []
        if (found := self._quoted(start, name)) is None:
            found = self._loose(start, name)
        if written.lower() == b"bearer":
            return [(*span[:2], "authorization", span[3] | PROGRAM) for span in found if span[3] & APPROVER]
        is_said = form == "comma" or (name.sure and (sign != b" to " or name.kind == "password") and form == "verb")
        return [
            (first, last, kind, readers & ~PROGRAM)
            for first, last, kind, readers in found
            if readers & APPROVER and (is_said or _stands_out(data[first:last], name))
        ]

    def argument(self, start: int, name: Name) -> list[Span]:
        """The secrets in the word of a command line that starts here."""
        name = name._replace(denies=False)
        if (found := self._quoted(start, name)) is None:
            found = self._setting(start, name)
        # What reads as a flag's value may be the command that a wrapper such as `env` runs.
        return [span for span in found if not looks.is_command(self._data[span[0] : span[1]])]

    def _assigned(self, before: bytes, written: bytes, name: Name, sign: bytes, start: int) -> list[Span]:
        data = self._data
        if sign == b":" and before.endswith((b":", b"/")):
            return []  # It is part of an ARN, an image's name or a URL.
        if sign == b"=":
            return self._after_equals(before, written, name, start)
        found = self._quoted(start, name)
        if sign.startswith(b"=") and not sign.startswith(b"=>"):
            # `TOKEN= reboot` runs the word after the space.
            if found is None:
                return [span for span in self._loose(start, name) if looks.is_random(data[span[0] : span[1]])]
            return [span for span in found if not looks.is_command(data[span[0] : span[1]])]
        if found is not None or b">" in sign:
            return found or []
        if _OPEN_QUOTE.match(data, start) or self._is_header(start, name):
            return self._setting(start, name._replace(denies=name.denies and name.kind == "authorization"))
        line = _LINE_START.search(before) if name.sure and b":=" not in sign else None
        if line and (b":" in sign or not line["indent"]):
            return self._line(start, written, name)
        return self._loose(start, name)

    def _after_equals(self, before: bytes, written: bytes, name: Name, start: int) -> list[Span]:
        data, quotes = self._data, self._quotes
        if data.startswith(b"`", start) or written in quotes.run_as_scripts:
            return []
        if (found := self._quoted(start, name)) is None:
            word = looks.WORD.match(data, start)
            if word and not (written.isupper() or written.startswith(b"-")) and _is_code(before, word, data):
                return self._loose(start, name)
            # In a program, a word with no quotes is a variable, unless it is in a URL.
            found = self._setting(start, name, before, 0 if before.endswith((b"?", b"&")) else PROGRAM)
        if written in quotes.run_as_commands and not before.endswith(b"$"):
            return [span if looks.is_random(data[span[0] : span[1]]) else (*span[:3], RESULT) for span in found]
        return found

    def _is_header(self, start: int, name: Name) -> bool:
        pattern = {"authorization": values.SCHEME, "cookie": values.COOKIES}.get(name.kind)
        return bool(pattern and pattern.match(self._data, start, start + _READ_AGAIN))

    def _quoted(self, start: int, name: Name) -> list[Span] | None:
        """The secrets in a quoted value. None if there is no such value here."""
        data = self._data
        if not (match := _QUOTED.match(data, start)):
            return None
        group = match.lastindex or 0
        quote, (first, last) = match[group - 1], match.span(group)
        is_value = partial(self._quotes.is_value, first, last, quote)
        if _BETWEEN_STRINGS.match(match[group]) and not is_value():
            return []
        found = values.in_literal(data, first, last, name, is_value)
        if quote == b"`":
            # It is a string in JavaScript and Markdown, and a command in a shell.
            is_token = looks.TOKEN.fullmatch(match[group]) and not looks.is_command(match[group])
            return [span for span in found if is_token and span[3] & APPROVER]
        return list(found)

    def _setting(self, start: int, name: Name, before: bytes = b" \0", spared: int = 0) -> list[Span]:
        """The secrets in a word that is surely a value, with none hidden from the `spared` readers."""
        data = self._data
        if quote := _OPEN_QUOTE.match(data, start):
            start, spared = quote.end(), PROGRAM
        if name.kind == "authorization" and (scheme := values.SCHEME.match(data, start)):
            start, name = scheme.end(), name._replace(sure=True)
        if name.kind == "cookie" and (cookies := values.COOKIES.match(data, start)):
            self.done = cookies.end()
            return [*values.in_cookies(data, *cookies.span())]
        word = looks.WORD.match(data, start)
        if not word or (data.startswith(b"-", start) and data[start - 1 : start].isspace()):
            return []
        end = word.end()
        if _CALLED_PLAINLY.match(data, end):
            return self._pass(word, 0)
        readers = values.readers_of(word[0], name) & ~spared
        found = [(start, end, name.kind, readers)]
        self._pass(word, readers)
        if (rest := _REST_OF_WORD.match(data, end)) and not _NEXT_SETTING.search(rest[0]) and readers:
            # A file of settings has passwords with any character in them, and no quotes.
            found += values.in_pieces(data, start, rest.end(), name)
            if _LINE_END.match(data, rest.end()) and rest[0] != b";" and _LINE_START.search(before):
                found.append((start, rest.end(), name.kind, RESULT))
        return found

    def _line(self, start: int, written: bytes, name: Name) -> list[Span]:
        """The secrets in a line that may be one of YAML or of an INI file."""
        data = self._data
        if name.kind == "password" and (phrase := _PHRASE.match(data, start)) and not _SENTENCE.search(phrase[0]):
            found = [*values.in_literal(data, *phrase.span(), name, lambda: True)]
        elif (word := _REST_OF_WORD.match(data, start)) and _LINE_END.match(data, word.end()):
            value = word[0]
            is_code = value.endswith((b",", b";", b")", b"]", b"(", b"[", b":")) or _MEMBER.fullmatch(value)
            if is_code or _TYPE.fullmatch(value) or value.lower() == written.lower() != b"password":
                return self._loose(start, name)
            found = self._setting(start, name, b"")
        else:
            return self._loose(start, name)
        return [(*span[:3], span[3] & (~PROGRAM if span[3] & APPROVER else LOG | RESULT)) for span in found]

    def _loose(self, start: int, name: Name) -> list[Span]:
        """The secret in a word of source code or of prose, where only its look can tell."""
        if not (word := looks.WORD.match(self._data, start)):
            return []
        value = word[0].rstrip(b".:?")
        is_code = _CALLED.match(self._data, word.end()) or looks.is_variable(value) or value.startswith((b"-", b"*"))
        if is_code or not looks.is_secret(value, name.kind) or looks.is_command(value):
            return self._pass(word, 0)
        readers = values.readers_of(value, name)
        self._pass(word, readers)
        return [(start, start + len(value), name.kind, readers & ~PROGRAM)]

    def _personal(self, start: int, name: Name) -> list[Span]:
        if quote := _OPEN_QUOTE.match(self._data, start):
            start = quote.end()
        code = values.PERSONAL_CODE.match(self._data, start)
        if not code or (not quote and code[0][:1].islower()):
            return []
        return [(start, code.end(), name.kind, values.readers_of(code[0], name) & (LOG | MESSAGE))]

    def _pass(self, word: re.Match[bytes], readers: int) -> list[Span]:
        if readers or len(word[0]) > _READ_AGAIN:
            self.done = word.end()
        return []


def _is_code(before: bytes, word: re.Match[bytes], data: bytes) -> bool:
    """Returns whether `name=word` is a keyword argument or an assignment in a program."""
    if before.endswith((b"(", b", ", b"self.", b"this.", b"let ", b"const ", b"var ")):
        return True
    return bool(
        _ARGUMENT_END.match(data, word.end())
        or _CALLED.match(data, word.end())
        or fit(_MEMBER, word[0]).fullmatch(word[0])
    )


def _stands_out(word: bytes, name: Name) -> bool:
    """Returns whether a word that merely follows a name is no file's name or other ordinary word."""
    return looks.is_random(word) or (name.kind == "password" and not word.islower() and not word.isalpha())
