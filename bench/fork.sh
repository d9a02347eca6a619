#!/usr/bin/env bash
# From `rvm fork` to the first output of a Python agent that has finished its imports, beside the
# whole of `python3 -I -c pass` under bubblewrap. ROUNDS is how often each runs.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

AGENT='
import asyncio, json, os, random, signal, urllib.request
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCONT})
print("ready", flush=True)
signal.sigwait({signal.SIGCONT})
random.seed()
print(json.dumps({"roll": random.random()}), flush=True)
os._exit(0)'

on_base python /usr/bin/python3
"${GUEST[@]}" --detach --name parent --timeout 30m -- -I -c "$AGENT" >/dev/null
trap 'rvm terminate parent >/dev/null; rm -rf "$TMPFS" "$DISK"' EXIT
grep -qm1 ready <(rvm logs --follow parent)
rvm suspend parent >/dev/null

{
    "$BUILD/bench-first-output" 1 -- rvm fork parent
    "$BUILD/bench-first-output" "${ROUNDS:-100}" -- rvm fork parent -- "${NATIVE[@]}" -I -c pass
} </dev/null >figures
printf '%s\n' "the first fork" "each later fork" bubblewrap | paste - figures | awk -F '[\t ]' '
    BEGIN { printf "%-18s %16s %7s %13s\n", "median ms", "to first output", "least", "to its exit" }
    { name = $0; sub(/\t.*/, "", name); printf "%-18s %16s %7s %13s\n", name, $(NF - 2), $(NF - 1), $NF }'
verdict "a fork's first output, evidence on tmpfs" \
    "$(awk 'NR == 2 { fork = $1 } NR == 3 { print fork / $3 }' figures)" 1 "times bubblewrap"
