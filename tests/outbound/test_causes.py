import errno
import os
import socket
import ssl

import pytest

from gateway.outbound.trust import cause_of


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (OSError(errno.EHOSTUNREACH, "Cannot reach /?token=planted"), os.strerror(errno.EHOSTUNREACH)),
        (socket.gaierror(socket.EAI_NONAME, "Name or service not known"), "Name or service not known"),
        (ssl.SSLError(1, "wrong version number"), "RuntimeError"),
        (OSError("planted"), "RuntimeError"),
        (None, "RuntimeError"),
    ],
)
def test_a_failure_is_told_in_the_system_s_words_or_else_by_its_kind(first, told):
    error = RuntimeError("/?token=planted")
    error.__cause__ = first
    assert cause_of(error) == told
