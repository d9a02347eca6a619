# Timing whole commands against each other, in one run of hyperfine.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

contenders=()

# contender NAME COMMAND...: a sandbox that cannot run on this host is left out, with its reason.
contender() {
    local said
    rm -rf "$TMPFS/evidence" "$DISK/evidence"
    if said=$("${@:2}" 2>&1 </dev/null); then
        contenders+=(--command-name "$1" "$(printf '%q ' "${@:2}")")
    else
        echo "$1 does not run here: $said"
    fi
}

GVISOR=(runsc --root "$TMPFS/runsc" --network=none --ignore-cgroups)
((EUID == 0)) || GVISOR+=(--rootless)
GVISOR+=("do" --cwd /)

# race NAME: times the contenders named since the last race, and prints their table.
race() {
    hyperfine --shell=none --warmup 3 --min-runs 20 --style none --export-json "$RESULTS/$1.json" \
        --prepare "$(printf '%q ' rm -rf "$TMPFS/evidence" "$DISK/evidence")" "${contenders[@]}" \
        2>"$RESULTS/$1.log"
    contenders=()
    jq -r '.results[] | [.command, .median, .min, .stddev, (.times | length)] | @tsv' \
        "$RESULTS/$1.json" >medians
    awk -F '\t' '
        function ratio(peer) { return peer in median ? sprintf("%.2f", $2 / median[peer]) : "-" }
        NR == FNR { median[$1] = $2; next }
        FNR == 1 { printf "%-24s %9s %7s %7s %5s %13s %9s\n", "", "median ms", "min", "stddev", "runs",
                          "x bubblewrap", "x gVisor" }
        { printf "%-24s %9.1f %7.1f %7.1f %5d %13s %9s\n", $1, $2 * 1000, $3 * 1000, $4 * 1000, $5,
                 ratio("bubblewrap"), ratio("gVisor") }' medians medians
}

# judge NAME PEER LIMIT: the contender "rvm" against PEER, if that could run.
judge() {
    local ratio
    ratio=$(jq --arg peer "$2" '.results | map({(.command): .median}) | add | select(.[$peer]) |
        .rvm / .[$peer]' "$RESULTS/$1.json")
    [[ -z $ratio ]] || verdict "$1, evidence on tmpfs" "$ratio" "$3" "times $2"
}
