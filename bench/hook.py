"""Prints the median microseconds of COMMAND and of /bin/true, each with INPUT as standard input.

Debian 12's hyperfine cannot give a command input. Usage: hook.py RUNS INPUT STATUS COMMAND...
"""

import os
import statistics
import sys
import time

runs, path, status, *command = sys.argv[1:]
environment = dict(os.environ)
streams = [
    (os.POSIX_SPAWN_OPEN, 0, path, os.O_RDONLY, 0),
    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
    (os.POSIX_SPAWN_DUP2, 1, 2),
]


def time_once(words, expected):
    start = time.perf_counter_ns()
    _, ending = os.waitpid(os.posix_spawn(words[0], words, environment, file_actions=streams), 0)
    elapsed = time.perf_counter_ns() - start
    if os.waitstatus_to_exitcode(ending) != expected:
        sys.exit(f"{words} did not exit with {expected}")
    return elapsed // 1000


pairs = [(time_once(command, int(status)), time_once(["/bin/true"], 0)) for _ in range(int(runs))]
print(*(statistics.median_low(times) for times in zip(*pairs)))
