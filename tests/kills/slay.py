"""slay.py supervisor|vmm|nobody MICROSECONDS COMMAND...

Runs COMMAND, a supervisor in the foreground, and that long after sends SIGKILL to it or to its VMM.
Prints how many microseconds the command lasted. Fails if any process that it started outlives it.
"""
import ctypes
import glob
import os
import select
import signal
import sys
import time

PR_SET_CHILD_SUBREAPER = 36
PATIENCE = 60  # only keeps a failure from hanging


def children_of(parent):
    for path in glob.glob("/proc/[0-9]*/stat"):
        try:
            with open(path, errors="replace") as stat:
                head, _, rest = stat.read().rpartition(") ")
        except OSError:
            continue
        if rest and int(rest.split()[1]) == parent:
            yield int(head.split()[0])


def kill_vmm(supervisor):
    """Stopped, the supervisor reaps nobody, so no id can pass to a stranger meanwhile."""
    os.kill(supervisor, signal.SIGSTOP)
    os.waitid(os.P_PID, supervisor, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    for child in children_of(supervisor):
        os.kill(child, signal.SIGKILL)
    os.kill(supervisor, signal.SIGCONT)


def reap_all(victim):
    """Orphans come to this process, so it has no child once everything is gone."""
    def give_up(*_):
        survivors = list(children_of(os.getpid()))
        for child in survivors:
            os.kill(child, signal.SIGKILL)
        sys.exit(f"after the death of the {victim}, these lived on: {survivors}")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass


def main(victim, delay, *command):
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        sys.exit("cannot adopt orphans")
    start = time.monotonic()
    supervisor = os.posix_spawnp(command[0], command, os.environ, file_actions=[
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, 2, 1)])
    if victim != "nobody":
        select.select([os.pidfd_open(supervisor)], [], [], int(delay) / 1e6)
    if victim == "supervisor":
        os.kill(supervisor, signal.SIGKILL)
    elif victim == "vmm":
        kill_vmm(supervisor)
    reap_all(victim)
    print(int((time.monotonic() - start) * 1e6))


main(*sys.argv[1:])
