"""Programs on a real pseudo-terminal."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import termios

from harness import ending
from summed_pss import descendants


class Terminal:
    def __init__(self, fd):
        self.fd = fd
        self.unread = ""

    def type(self, keys, expected):
        """Returns what was shown before `expected`."""
        os.write(self.fd, keys.encode())
        while expected not in self.unread:
            assert select.select([self.fd], [], [], 60)[0], f"no {expected!r} in {self.unread!r}"
            self.unread += os.read(self.fd, 4096).decode()
        shown, self.unread = self.unread.split(expected, 1)
        return shown


@contextlib.contextmanager
def on_terminal(command, variables, folder):
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        ["env", "--default-signal", *command],
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        env=variables,
        cwd=folder,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.close(theirs)
    with ending(process):
        yield Terminal(ours)
        for pid in descendants(process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    os.close(ours)
