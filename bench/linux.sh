#!/usr/bin/env bash
# The whole of `rvm run` for `busybox true` in the Linux guest, on our VMM and on QEMU's microvm,
# with the same kernel. Both run on the rig's KVM, so these are emulated times, and only their ratio
# means anything.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

if [[ ! -f $BUILD/rvm-linux ]]; then
    echo "The Linux guest is not built; run ./dev build linux"
    exit 0
fi
in_rig "$RVM_SOURCE/bench/rig/linux" "${RVM_BENCH_ROUNDS:-9}" >"$RESULTS/linux.json"
jq --slurp 'group_by(.backend) | map({(.[0].backend): map(.ms) | sort}) | add' \
    "$RESULTS/linux.json" >sorted
printf '%-24s %9s %7s %5s\n' "emulated" "median ms" min runs
jq -r 'to_entries[] | [.key, (.value | .[length / 2 | floor], .[0], length)] | @tsv' sorted |
    xargs printf '%-24s %9d %7d %5d\n'
verdict "Linux on kvm" "$(jq 'map_values(.[length / 2 | floor]) | .kvm / ."qemu-kvm"' sorted)" 0.7 \
    "times qemu-kvm"
