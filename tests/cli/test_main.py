import pytest

from gateway.cli import main


@pytest.mark.parametrize("command", ["simulate --script", "audit report", "policy check"])
def test_an_error_cannot_steer_the_terminal(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["ptc-gateway", *command.split(), str(tmp_path / "a\x1b]0;x\u202e")])
    with pytest.raises(SystemExit):
        main()
    printed = "".join(capsys.readouterr())
    assert r"a\x1b]0;x\u202e" in printed and "\u202e" not in printed
