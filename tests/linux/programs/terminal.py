"""Runs a command on a terminal of 24 by 80, takes each step, and exits as the command does.

Usage: terminal.py STEP... -- COMMAND...
A step is see:TEXT, type:TEXT (with Python's escapes), or resize:ROWS,COLUMNS.
"""
import fcntl
import os
import pty
import signal
import struct
import sys
import termios

PATIENCE_SECONDS = 300


def resize(terminal, rows, columns):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def read(terminal):
    try:
        data = os.read(terminal, 4096)
    except OSError:
        return b""
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
    return data


def see(terminal, unseen, text):
    while text not in unseen:
        data = read(terminal)
        if not data:
            sys.exit(f"the command ended without showing {text}")
        unseen += data
    return unseen.partition(text)[2]


def main():
    split = sys.argv.index("--")
    command = sys.argv[split + 1:]
    child, terminal = pty.fork()
    if child == 0:
        resize(0, 24, 80)
        os.execvp(command[0], command)
    signal.alarm(PATIENCE_SECONDS)
    settings = termios.tcgetattr(terminal)
    unseen = b""
    for step in sys.argv[1:split]:
        verb, _, text = step.partition(":")
        data = text.encode().decode("unicode_escape").encode("latin-1")
        if verb == "see":
            unseen = see(terminal, unseen, data)
        elif verb == "type":
            os.write(terminal, data)
        else:
            resize(terminal, *map(int, text.split(",")))
    while read(terminal):
        pass
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if termios.tcgetattr(terminal) != settings:
        sys.exit("the terminal's settings were not restored")
    sys.exit(status)


main()
