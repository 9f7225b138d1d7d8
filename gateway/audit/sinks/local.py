"""Lines on stdout, or in a file."""

import math
import os
import sys
from collections.abc import Sequence

from gateway import audit_settings
from gateway.audit import streams
from gateway.audit.sink import Entry, Receipt, Size, TryLater
from gateway.audit.sinks.blocking import BlockingSink
from gateway.model.errors import ConfigError

_PATIENCE = 1.0


class _Lines(BlockingSink):
    """What lies in a pipe is lost with its reader, so a line counts as delivered only once it has been read."""

    pause = 0.05
    _mid_line = False
    """A crash, a full disk or a reader that left can leave half a line, which must not swallow the next event."""

    def _write_to(self, descriptor: int, entries: Sequence[Entry]) -> None:
        try:
            streams.write(descriptor, b"\n" * self._mid_line + b"".join([entry.text + b"\n" for entry in entries]))
        except streams.CutShort:
            self._mid_line = True
            raise
        self._mid_line = False


class Stdout(_Lines):
    def __init__(self, settings: audit_settings.Stdout) -> None:
        if sys.stdout is None:
            raise ConfigError("stdout is closed, and audit events would go there; set audit_file or audit.sinks")
        self._unread: set[bytes] = set()
        """Lines that an earlier attempt left in the pipe. They are not written twice."""
        super().__init__(settings)

    def write(self, batch: Sequence[Entry]) -> Receipt:
        """Not through `sys.stdout`, whose lock a blocked write would hold against the interpreter's exit."""
        unread, self._unread = self._unread, set()
        self._write_to(streams.STDOUT, [entry for entry in batch if entry.line not in unread])
        if not streams.is_read(streams.STDOUT, _PATIENCE):
            self._unread = {entry.line for entry in batch}
            raise TryLater("stdout is not being read")
        return Receipt(len(batch))


class File(_Lines):
    def __init__(self, settings: audit_settings.File) -> None:
        self._path = settings.path
        try:
            os.close(self._open())
        except OSError as error:
            setting = settings.name if settings.name == audit_settings.AUDIT_FILE else f"the sink {settings.name}"
            raise ConfigError(
                f"{self._path}: cannot write the audit file ({error.strerror}); change {setting}"
            ) from None
        super().__init__(settings)
        if not self.convert:
            self.batch = Size(2000, 2 * 2**20)

    def write(self, batch: Sequence[Entry]) -> Receipt:
        """The file is opened for each batch, so that a rotated one is let go."""
        descriptor = self._open()
        try:
            size = os.fstat(descriptor).st_size
            self._mid_line = size > 0 and os.pread(descriptor, 1, size - 1) not in (b"\n", b"")
            self._write_to(descriptor, batch)
            streams.is_read(descriptor, math.inf)  # A named pipe that nobody has open forgets what it held.
            return Receipt(len(batch))
        finally:
            os.close(descriptor)

    def _open(self) -> int:
        # A pipe that the gateway could read itself would take lines with no other reader there, and lose them.
        access = os.O_WRONLY if self._path.is_fifo() else os.O_RDWR
        return os.open(self._path, access | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o640)
