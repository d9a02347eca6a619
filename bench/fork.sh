#!/usr/bin/env bash
# From `rvm fork` to the first output of a Python agent that has finished its imports, beside the
# whole of `python3 -I -c pass` under bubblewrap. ROUNDS is how often each runs.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

# parent NAME STATEMENT: suspended, with STATEMENT as the next thing that its children do.
parent() {
    "${GUEST[@]}" --detach --name "$1" --timeout 30m -- -I -c "
import asyncio, json, os, random, signal, urllib.request
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCONT})
print('ready', flush=True)
signal.sigwait({signal.SIGCONT})
$2
os._exit(0)" >/dev/null
    grep -qm1 ready <(rvm logs --follow "$1")
    rvm suspend "$1" >/dev/null
}

on_base python /usr/bin/python3
trap 'rvm terminate greeter roller >/dev/null; rm -rf "$TMPFS" "$DISK"' EXIT
parent greeter "print('hello', flush=True)"
# Each page that a child touches for the first time costs it a fault.
parent roller "random.seed(); print(json.dumps({'roll': random.random()}), flush=True)"

rvm fork roller </dev/null >/dev/null
{
    "$BUILD/bench-first-output" 1 -- rvm fork greeter
    "$BUILD/bench-first-output" "${ROUNDS:-100}" -- rvm fork greeter -- rvm fork roller \
        -- "${NATIVE[@]}" -I -c pass
} </dev/null >figures

names=("the first fork, which saves" "a fork that prints" "one that reseeds, prints JSON" bubblewrap)
mapfile -t figures <figures
printf '%-30s %16s %7s %12s\n' "median ms" "to first output" least "to its exit"
for row in "${!names[@]}"; do
    read -r output least exit <<<"${figures[row]}"
    printf '%-30s %16s %7s %12s\n' "${names[row]}" "$output" "$least" "$exit"
done
peer=${figures[-1]##* }
for row in 1 2; do
    verdict "${names[row]}" "$(jq -n "${figures[row]%% *} / $peer")" 0.5 "times bubblewrap"
done
