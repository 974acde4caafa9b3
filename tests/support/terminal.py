"""A pseudo-terminal, for seeing what a command shows to a person."""

import fcntl
import os
import pty
import struct
import termios
import tty
from contextlib import suppress


class Terminal:
    """Pass `fd` as a command's stream. It holds a few kilobytes between calls of text()."""

    def __init__(self, columns: int = 80) -> None:
        self._screen, self.fd = pty.openpty()
        self._shown = b""
        tty.setraw(self.fd)
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        os.set_blocking(self._screen, False)

    def text(self) -> str:
        """All that has been shown so far."""
        with suppress(BlockingIOError):
            while True:
                self._shown += os.read(self._screen, 65536)
        return self._shown.decode(errors="replace")

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._screen)
        os.close(self.fd)
