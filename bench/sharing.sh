#!/usr/bin/env bash
# What sharing sealed memory costs a launch that is alone, and saves one that is not; and what an
# `rvm exec` takes.
# shellcheck source=bench/race.bash
source "$(dirname "${BASH_SOURCE[0]}")/race.bash"

# pair NAME COMMAND...: a run that shares, against the same one with --private-memory.
pair() {
    rm -rf "$TMPFS/evidence"
    contender "$1, shared" "${@:2}" --evidence "$TMPFS/evidence" -- "${ARGUMENTS[@]}"
    rm -rf "$TMPFS/evidence"
    contender "$1, private" "${@:2}" --evidence "$TMPFS/evidence" --private-memory -- "${ARGUMENTS[@]}"
    race "sharing-$1"
}

ARGUMENTS=(true)
pair alone "${RUN[@]}"

on_base python /usr/bin/python3
"${GUEST[@]}" --detach --name lender -- -I -c 'import signal; signal.pause()' >/dev/null
"${RUN[@]}" --detach --name idle -- sleep 1000 >/dev/null
trap 'rvm rm --force lender idle >/dev/null; rm -rf "$TMPFS" "$DISK"' EXIT
ARGUMENTS=(-I -c pass)
pair python "${GUEST[@]}"

contender "rvm exec" rvm exec idle /bin/busybox true
race exec
