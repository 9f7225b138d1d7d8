"""These patterns find what a search or a diff quotes from a file of secrets, by the file's name beside it.

`grep -r`, `rg` and `git diff` open files that their command does not name, so no constraint on the call sees them.
Each pattern's group is the quoted text.
"""

_DATA = r"\.(?:json|ya?ml|toml|txt)"
_FILE = (
    r"(?i:\.env(?:[.-][\w.-]+)?|\.(?:envrc|netrc|npmrc|pypirc|git-credentials|secrets?|mcp\.json)"
    rf"|id_(?:rsa|ecdsa|ed25519)|[\w.-]+\.(?:env|pem|key|token|p12|pfx|tfvars|tfstate)"
    rf"|\.?(?:secrets?|credentials){_DATA})"
)
_IN_FOLDER = rf"\.(?:ssh|aws|gnupg|kube|secrets?)/[\w./-]+|(?:secrets?|credentials)/[\w/-]+(?:{_DATA})?"
"""A folder named `secrets` may be a package, so its source files do not count."""
_FOLDERS = r"(?:(?:[^\s:][^\n:]*)?/)?"
_PATH = rf"{_FOLDERS}(?:{_FILE}|{_IN_FOLDER})"

PATTERNS = (
    # A match, with its line's number or without. `cache.key: a`, with one space, is a setting.
    rf"(?m)^{_PATH}:(?:\d+:)?((?:[^ \n]|  ).*)",
    # A line of context. With no number, it must differ from the rest of a name such as `server.key-old`.
    rf"(?m)^{_PATH}-\d+-(.+)",
    rf"(?m)^{_FOLDERS}{_FILE}-((?:[a-z0-9./_-]*[^a-z0-9./_\n-]|.{{24}}).*)",
    # In a terminal, `rg` puts the name on a line of its own.
    rf'(?m)^{_PATH}["\r]*\n(\d+[:-].*(?:\n(?:\d+[:-]|--).*)*)',
    # The hunks of a unified diff.
    rf'(?m)^(?:--- {_PATH}["\t\r]*\n\+\+\+ .*|\+\+\+ {_PATH}["\t\r]*)\n(@@.*(?:\n[-+ @\\].*)*)',
)
