#!/usr/bin/env bash
# The whole of `rvm run` for `busybox true` (verify, attest, boot, run, sign, tear down), beside
# two process sandboxes, in one run of hyperfine.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

contenders=()

# contender NAME COMMAND...: a sandbox that cannot run on this host is left out, with its reason.
contender() {
    local said
    if said=$("${@:2}" 2>&1 </dev/null); then
        contenders+=(--command-name "$1" "$(printf '%q ' "${@:2}")")
    else
        echo "$1 does not run here: $said"
    fi
}

gvisor=(runsc --root "$TMPFS/runsc" --network=none --ignore-cgroups)
((EUID == 0)) || gvisor+=(--rootless)

contender bubblewrap bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc /bin/busybox true
contender "rvm, evidence on tmpfs" "${RUN[@]}" --evidence "$TMPFS/evidence" -- true
contender "rvm, evidence on disk" "${RUN[@]}" --evidence "$DISK/evidence" -- true
contender gVisor "${gvisor[@]}" "do" --cwd / /bin/busybox true

hyperfine --shell=none --warmup 5 --min-runs 30 --style none --export-json "$RESULTS/launch.json" \
    --prepare "$(printf '%q ' rm -rf "$TMPFS/evidence" "$DISK/evidence")" "${contenders[@]}" 2>"$RESULTS/launch.log"

jq -r '.results[] | [.command, .median, .min, .stddev, (.times | length)] | @tsv' \
    "$RESULTS/launch.json" >medians
awk -F '\t' '
    function ratio(peer) { return peer in median ? sprintf("%.2f", $2 / median[peer]) : "-" }
    NR == FNR { median[$1] = $2; next }
    FNR == 1 { printf "%-24s %9s %7s %7s %5s %13s %9s\n", "", "median ms", "min", "stddev", "runs",
                      "x bubblewrap", "x gVisor" }
    { printf "%-24s %9.1f %7.1f %7.1f %5d %13s %9s\n", $1, $2 * 1000, $3 * 1000, $4 * 1000, $5,
             ratio("bubblewrap"), ratio("gVisor") }' medians medians
echo "The disk's filesystem is $(findmnt --noheadings --output FSTYPE --target "$DISK" | tail -1)."

ratio=$(jq '.results | map({(.command): .median}) | add | select(.bubblewrap) |
    .["rvm, evidence on tmpfs"] / .bubblewrap' "$RESULTS/launch.json")
[[ -z $ratio ]] || verdict "Launch, evidence on tmpfs" "$ratio" 2 "times bubblewrap"
