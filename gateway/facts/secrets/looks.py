"""What a value looks like, whatever its name: a secret, a plain word, a reference, a variable or a command."""

import re

from gateway.facts.scans import fit

_LETTER = rb"[\xc3-\xdf][\x80-\xbf]"
TOKEN = re.compile(rb"(?:[\w.+/=:@%~!#^-]++|" + _LETTER + rb")++")
"""One word with no shell syntax in it. Nothing else is ever folded."""
WORD = re.compile(rb"(?:[\w.+/=:@%~!#^*?-]++|\$(?![({]|IFS)|" + _LETTER + rb")++")
"""A token that may also have the `$`, `*` and `?` of a password. It starts no command."""

_COMMANDS = (
    rb"rm|rmdir|mv|cp|dd|shred|wipefs|mkfs[.\w]*+|truncate|chmod|chown|kill|killall|pkill|reboot|shutdown|halt|poweroff"
    rb"|sudo|su|eval|exec|sh|bash|zsh|pwsh|powershell|cmd|python[\d.]*+|perl|ruby|node|php|curl|wget|nc|ncat|ssh|scp"
    rb"|rsync|git|npm|npx|pip3?|docker|kubectl|helm|terraform|aws|gcloud|systemctl|crontab|iptables|userdel|dropdb"
    rb"|drop|delete|del|whoami|base64"
)
_COMMAND = re.compile(rb"(?i:" + _COMMANDS + rb")")
_COMMAND_LINE = re.compile(
    rb"\$[({]|\$IFS|[`\n]|[<>] ?[/~.]|(?:^|[;&|({]) ?(?:[.~]*+/|(?i:" + _COMMANDS + rb")(?![^\s;&|,)]))"
)
_AMONG_WORDS = re.compile(rb"[;&|<>=/]| --?[A-Za-z-]")

_PLAIN = re.compile(
    rb"(?i:true|false|null|nil|none|undefined|yes|no|on|off|[01]|enabled?|disabled?|required|optional|include|omit"
    rb"|same-origin|inherit|auto|str|string|bytes|int|bool|boolean|number|any|return|await|new|to|the|and|or|is)"
    rb"|\$(?:[A-Za-z_]++|[A-Z_0-9]++|env:\w++)|\[redacted:\w++\]|<[\w -]++>|%s|%\w++%|%\(\w++\)s|\{\w*+\}|[*.]++"
    rb"|\$\{[\w.]++\}|\$?\{\{[\w. ]++\}\}|\w++://\S*+|(?:~|\.\.?)/\S*+|[A-Za-z]:\\[\w\\.-]*+|\d++:\d++"
    rb"|!!\w++[/.]\S++|(?:%s|\{\w*+\})?[:,](?:%s|\{\w*+\})?|\w{1,20}P(?:rivate|ublic)Key|\d\*[a-z]++"
)
_ABSOLUTE_PATH = re.compile(rb"/[\w./*-]*+")
_REFERENCE = re.compile(
    rb"[a-z0-9_.-]++(?:/[a-z0-9_.-]++)++|arn:\S++|0x[0-9A-Fa-f]{40}|id_(?:rsa|ecdsa|ed25519)|[\d.]{7,15}(?<=\d)(?::\d++)?"
    rb"|[a-z_]++(?:\.[a-z_]++)++"
    rb"|[\w.@+/-]{1,200}\.(?:pem|key|pub|crt|p12|json|txt|ya?ml|env|conf|sh|py|js|db|sql|com|org|net|io|dev|test|example)"
)
_TERM = re.compile(
    rb"[A-Z]++(?:_[A-Z0-9]++)++|[A-Z]{2,10}-\d{1,6}|#\d++|\d{4}-\d\d-\d\d|v?\d++(?:\.\d++)++|\d++-?(?:bit|char|digit|day)s?"
    rb"|(?i:oauth|sha|md|aes|rsa|hs|rs|es|utf|base|argon|pbkdf|x|ed|erc|sigv|u?int|scram-sha)-?\d{1,5}(?:id)?"
)
_PLACEHOLDER = re.compile(rb"(?i)^your|example|placeholder|changeme|^x+$")
_SLUG = re.compile(rb"[a-z]++(?:[-_.](?:[a-z]++\d?|v?\d{1,4}))++")
_VARIABLE = re.compile(
    rb"[A-Za-z_$]++|[a-z_$][a-z0-9]*+[A-Z_+][\w+]*+|[A-Za-z_$][\w$]*+(?:[?!]?(?:\.|::)[A-Za-z_$][\w$]*+)++[?!]?"
    rb"|(?:value|val|arg|item|param|result|tok|token|tokens|password|secret|key|data|user|input)\d"
)
_SEGMENT = re.compile(rb"[A-Z]?[a-z]++|[A-Z]++|\d++")
_BASE64 = re.compile(rb"[A-Za-z0-9+/=]{16,}")
_DIGIT_OR_SIGN = re.compile(rb"[\d!@#$%^&*]")
_CAPITALS = bytes(range(ord("A"), ord("Z") + 1))


def is_plain(value: bytes, kind: str) -> bool:
    """Returns whether the value is a setting such as `false`, or only stands for a secret or says where one is."""
    if fit(_PLAIN, value).fullmatch(value):
        return True
    if value.startswith(b"/"):
        return bool(_ABSOLUTE_PATH.fullmatch(value)) and not is_base64(value)
    return kind != "password" and bool(fit(_REFERENCE, value).fullmatch(value))


def is_secret(value: bytes, kind: str) -> bool:
    """Tells `hunter2` from a word, a count, a ticket's number or an algorithm."""
    if len(value) < 6 or fit(_TERM, value).fullmatch(value):
        return False
    if value.isdigit():
        return kind == "password" or len(value) >= 12
    return bool(fit(_DIGIT_OR_SIGN, value).search(value)) or len(value) >= (12 if kind == "password" else 20)


def is_made_up(value: bytes, kind: str) -> bool:
    """Returns whether the value is a placeholder, or the name of a stored secret such as `db-creds-v2`."""
    return bool(fit(_PLACEHOLDER, value).search(value) or (kind != "password" and fit(_SLUG, value).fullmatch(value)))


def is_random(value: bytes) -> bool:
    """Returns whether case and digits change too often for the value to be made of words."""
    segments = _SEGMENT.findall(value, 0, 64)
    return len(value) >= 8 and len(segments) >= 4 and sum(map(len, segments)) < 3 * len(segments)


def is_base64(value: bytes) -> bool:
    """Returns whether the value is encoded bytes. A path can have the same alphabet, but not so many capitals."""
    return bool(_BASE64.fullmatch(value)) and 6 * len(value.translate(None, _CAPITALS)) <= 5 * len(value)


def is_variable(value: bytes) -> bool:
    return bool(fit(_VARIABLE, value).fullmatch(value)) and not is_random(value)


def is_command(word: bytes) -> bool:
    return bool(_COMMAND.fullmatch(word))


def is_command_line(value: bytes) -> bool:
    """Says if the value has a substitution or a well-known command, or several words with a flag, path or operator."""
    return bool(
        fit(_COMMAND_LINE, value).search(value)
        or (len(value.split(None, 1)) > 1 and fit(_AMONG_WORDS, value).search(value))
    )
