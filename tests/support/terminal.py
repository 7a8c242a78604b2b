"""A command in a real terminal of 80 columns, as its user sees it."""

import os
import signal
import time

import pexpect
import pyte

from tests.support.commands import BIN

ROWS, COLUMNS = 40, 80


class Terminal:
    def __init__(self, *arguments):
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        unset = ("COLUMNS", "LINES", "TTY_COMPATIBLE")
        env = {k: v for k, v in os.environ.items() if k not in unset} | {"TERM": "xterm"}
        self._child = pexpect.spawn(
            str(BIN / "kinegate"),
            [*map(str, arguments)],
            dimensions=(ROWS, COLUMNS),
            env=env,
            # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    @property
    def text(self):
        """With no frames, and no matter where the lines break."""
        rows = (self._screen.buffer[y] for y in range(ROWS))
        shown = " ".join("".join(row[x].data for x in range(COLUMNS)) for row in rows)
        return " ".join(shown.replace("│", " ").split())

    def sees(self, text, timeout=40):
        deadline = time.monotonic() + timeout
        while text not in self.text:
            assert self._read(), f"ended without {text!r}:\n{self.text}"
            assert time.monotonic() < deadline, f"no {text!r} in:\n{self.text}"
        return self

    def answers(self, question, typed):
        self.sees(question)._child.send(typed)

    def exit_status(self):
        while self._read():
            pass
        assert self._child.getecho(), "the terminal was left without echo"
        assert not self._screen.cursor.hidden
        return self._child.wait()

    def hang_up(self):
        """As when SSH drops."""
        self._child.ptyproc.fileobj.close()

    def stop(self):
        self._child.terminate(force=True)

    def _read(self):
        try:
            self._stream.feed(self._child.read_nonblocking(65536, timeout=1))
        except pexpect.TIMEOUT:
            pass
        except pexpect.EOF:
            return False
        return True
