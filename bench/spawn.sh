#!/usr/bin/env bash
# 200 times fork, exec and wait, timed from inside: with no sandbox, in the guest and under gVisor,
# on the same files. Runs alternate, ROUNDS times, and each side's median counts.
# shellcheck source=bench/race.bash
source "$(dirname "${BASH_SOURCE[0]}")/race.bash"

ROUNDS=${ROUNDS:-3}
SPAWN=("$BUILD/bench-spawn" 200)
rvm create spawn.rvf --with "${SPAWN[0]}" --with /bin/busybox --with /bin/true -- "${SPAWN[@]}" >/dev/null

if ! said=$("${GVISOR[@]}" /bin/true 2>&1 </dev/null); then
    echo "gVisor does not run here: $said"
    exit
fi

# compare NAME PROGRAM [ARGUMENT]
compare() {
    local round
    rm -f native guest gvisor
    for ((round = 0; round < ROUNDS; round++)); do
        "${SPAWN[@]}" "${@:2}" >>native
        rvm run spawn.rvf --key rvforge-publisher.pub -- "${@:2}" >>guest
        # Through a pipe, since gVisor writes a file from its start.
        "${GVISOR[@]}" "${SPAWN[@]}" "${@:2}" | cat >>gvisor
    done </dev/null
    echo "$1: $(median native) ms natively, $(median guest) in the guest, $(median gvisor) under gVisor"
    verdict "$1" "$(jq -n "$(median guest) / $(median gvisor)")" 1 "times gVisor"
}

compare "BusyBox's true, static" /bin/busybox true
compare "coreutils' true, dynamic" /bin/true
