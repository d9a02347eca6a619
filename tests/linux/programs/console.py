"""Plays an operator at a real pty, beneath a shell with job control.

Usage: console.py SCENARIO COMMAND...
COMMAND is an rvm that gives a BusyBox shell on a terminal. A failed check ends with a traceback.
"""
import fcntl
import os
import re
import resource
import select
import signal
import struct
import sys
import termios
import time

PATIENCE = 120
SHOW_CURSOR = b"\x1b[?25h"


class Console:
    def __init__(self, command):
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        self.resize(31, 101)
        self.change_erase_key(b"\x08")
        self.unread = b""
        self.job = os.fork()
        if self.job == 0:
            self.become(command)

    def become(self, command):
        os.setpgid(0, 0)
        os.tcsetpgrp(self.slave, os.getpid())
        for number in (signal.SIGTTOU, signal.SIGHUP, signal.SIGINT, signal.SIGTSTP):
            signal.signal(number, signal.SIG_DFL)
        for stream in range(3):
            os.dup2(self.slave, stream)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.execvpe(command[0], command, {**os.environ, "TERM": "vt220"})

    def change_erase_key(self, key):
        """So that the settings to be restored are nobody's defaults."""
        self.usual = termios.tcgetattr(self.slave)
        self.usual[6][termios.VERASE] = key
        termios.tcsetattr(self.slave, termios.TCSANOW, self.usual)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def listen(self):
        if select.select([self.master], [], [], 0.02)[0]:
            self.unread += os.read(self.master, 65536)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, self.unread
            self.listen()
        return result

    def expect(self, pattern):
        match = self.until(lambda: re.search(pattern, self.unread))
        self.unread = self.unread[match.end():]
        return match

    def ask(self, command):
        self.type(f'echo "<$({command})"">"\r')
        return self.expect(rb"\n<([^$\n]*)>")[1].decode()

    def is_raw(self):
        modes = termios.tcgetattr(self.slave)
        cooking = termios.ICANON | termios.ECHO | termios.ISIG
        return not modes[3] & cooking and not modes[1] & termios.OPOST

    def is_restored(self):
        return termios.tcgetattr(self.slave) == self.usual

    def await_prompt(self):
        self.expect(rb"# ")
        assert self.is_raw()

    def await_change(self):
        """The wait status of the job's end or stop. The shell then has the terminal again."""
        def changed():
            pid, status = os.waitpid(self.job, os.WNOHANG | os.WUNTRACED)
            return pid and [status]

        (status,) = self.until(changed)
        os.tcsetpgrp(self.slave, os.getpgrp())
        if not os.WIFSTOPPED(status):
            self.job = None
        return status

    def ends_with(self, code):
        status = os.waitstatus_to_exitcode(self.await_change())
        assert status == code, (status, self.unread)

    def bring_to_front(self):
        os.tcsetpgrp(self.slave, self.job)
        os.killpg(self.job, signal.SIGCONT)
        self.until(self.is_raw)


def works(console):
    console.await_prompt()
    assert console.ask("stty size") == "31 101"
    assert console.ask("echo $TERM") == "vt220"
    assert console.ask("tty").startswith("/dev/pts/")
    console.resize(50, 132)
    console.until(lambda: console.ask("stty size") == "50 132")

    console.type("top\r")
    console.expect(rb"Load average")
    console.type("\x03")
    console.await_prompt()
    console.type("sh -c 'echo going$?; exec sleep 1000'\r")
    console.expect(rb"going0")
    console.type("\x03")
    console.await_prompt()
    assert console.ask("echo $?") == "130"

    console.type("exit 5\r")
    console.ends_with(5)
    assert console.is_restored()


def stops(console):
    console.await_prompt()
    for number, key in ((signal.SIGTSTP, b"\x7f"), (signal.SIGSTOP, b"\x08")):
        os.kill(console.job, number)
        assert os.WIFSTOPPED(console.await_change())
        if number == signal.SIGSTOP:  # which nobody can catch, so shells see to it
            termios.tcsetattr(console.slave, termios.TCSANOW, console.usual)
        assert console.is_restored()
        console.change_erase_key(key)
        console.resize(number, 90)
        console.bring_to_front()
        console.until(lambda rows=int(number): console.ask("stty size") == f"{rows} 90")
    console.type("exit 0\r")
    console.ends_with(0)
    assert console.is_restored()


def is_refused(console):
    console.ends_with(125)
    assert console.is_restored()


def times_out(console):
    console.until(console.is_raw)
    console.ends_with(124)
    assert console.is_restored()
    console.expect(re.escape(SHOW_CURSOR))


def is_terminated(console):
    console.await_prompt()
    console.type("trap 'exit 9' TERM; echo set$?; while :; do sleep 0.1; done\r")
    console.expect(rb"set0")
    os.kill(console.job, signal.SIGTERM)
    console.ends_with(9)
    assert console.is_restored()


def crashes(console):
    console.until(console.is_raw)
    os.kill(console.job, signal.SIGSEGV)
    console.ends_with(-signal.SIGSEGV)
    assert console.is_restored()


def is_killed(console):
    console.until(console.is_raw)
    os.killpg(console.job, signal.SIGKILL)
    console.ends_with(-signal.SIGKILL)
    console.until(console.is_restored)
    console.expect(re.escape(SHOW_CURSOR))


def complains(console):
    console.await_prompt()
    console.type("cat /w/.env\r")
    console.expect(rb"rvm: [^\n]*\r\n")
    console.type("exit 0\r")
    console.ends_with(0)


def main():
    if os.fork():  # a group's leader cannot begin a session
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    os.setsid()
    console = Console(sys.argv[2:])
    try:
        globals()[sys.argv[1]](console)
    finally:
        if console.job:
            os.killpg(console.job, signal.SIGKILL)


main()
