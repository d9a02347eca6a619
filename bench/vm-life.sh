#!/usr/bin/env bash
# How long the host takes to build a VM, and to be rid of one whose guest has stopped. Other VMMs
# have lost tens of milliseconds at each: at the first, when they had just joined a cgroup. That is
# tried in the rig, whose cgroups are ours to make.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

ROUNDS=${RVM_BENCH_ROUNDS:-21}

# row NAME BUILDING ENDING
row() {
    printf '%-32s %12s %12s\n' "$@"
}

row "median ms" "to build" "to be gone"
read -r building ending < <(bench-vm-life "$BUILD/bench-stop" "$ROUNDS")
row "this host" "$building" "$ending"
life=(bench-vm-life "$BUILD/bench-stop" "$ROUNDS")
in_rig bash -c "${life[*]@Q} && ${life[*]@Q} \$RIG_CGROUP" >emulated
{
    read -r plain gone
    read -r joined gone_joined
} <emulated
row "the rig (emulated)" "$plain" "$gone"
row "the rig, in a new cgroup" "$joined" "$gone_joined"
verdict "being rid of a VM" "$ending" 10 ms
verdict "building in a new cgroup" "$(jq -n "$joined / $plain")" 1.5 "times as long"
