"""What real searches and diffs print of a file of secrets does not reach the model."""

import subprocess

import pytest

from gateway.facts.secrets import find_credentials, has_marker, redact
from gateway.facts.secrets.spans import LOG, RESULT
from tests.support import needs

SECRET = "plainwords"
FILES = """
    .env src/.env.local src/prod.env src/.npmrc src/secrets.yaml src/Credentials.json src/tls-1.pem src/server.key
    src/id_ed25519 src/main.tfvars src/.aws/config src/secrets/db-pass
"""
_GIT = "git -c user.name=a -c user.email=a@example.com"


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")

    def printed(line):
        environment = {"PATH": f"{needs.program('git').rpartition('/')[0]}:/usr/bin:/bin", "HOME": str(project)}
        return subprocess.check_output(line, shell=True, cwd=project, env=environment, text=True)

    for name in [*FILES.split(), "src/café au lait/.env", "src/secrets/app.py"]:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        value = "source" if name.endswith(".py") else SECRET
        (project / name).write_text(f"HOST={value}\n\n  port: {value}\nNAME={value}\n")
    printed(f"git init -q && git add -A && {_GIT} commit -qm one && git rm -q src/prod.env")
    printed(f"echo NEW={SECRET} >> .env && git mv src/server.key src/moved.key && {_GIT} commit -qam two")
    return printed


@pytest.mark.parametrize(
    "line",
    [
        "grep -r = src",
        "grep -rn port . --exclude-dir=.git",
        "grep -rn -C9 NAME $PWD/src",
        "grep -r -C9 NAME src --exclude-dir=.aws --exclude=db-pass",
        "git grep -n --heading --break port",
        "git log -p",
        "git log -p --oneline --no-prefix --no-renames",
        "git diff HEAD~1 -R; cat src/secrets/app.py",
    ],
)
def test_a_result_loses_the_lines_of_secret_files_and_keeps_the_source(printed, line):
    output = printed(line)
    shown = redact(output, RESULT)
    assert SECRET in output
    assert SECRET not in shown
    assert shown.count("source") == output.count("source") > 0
    assert has_marker(shown.encode())


@pytest.mark.parametrize("line", ["grep -rl = src", "git ls-files", "git log --stat", "git status", "ls -aR src"])
def test_a_list_of_names_stays(printed, line):
    assert redact(output := printed(line), RESULT) == output


@pytest.mark.parametrize(
    "text",
    [
        "cache.key: users",
        ".env: your settings",
        ".env-example\nserver.key-old",
        "src/a.js:1:process.env:a",
        "a.keys:1:b",
    ],
)
def test_what_only_looks_like_a_search_stays(text):
    assert redact(text, RESULT) == text


def test_only_a_result_loses_them():
    assert redact(".env:1:reboot", RESULT) == ".env:1:[redacted:secret_file]"
    assert redact(".env:1:reboot", LOG) == ".env:1:reboot"
    assert find_credentials(".env:1:reboot") == ()
