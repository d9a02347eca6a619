#!/usr/bin/env bash
# Many partitions at once: IDLE (1000) idle ones, and then PYTHONS (100) Python agents that wait
# after their imports. The host's total is the fall in MemAvailable, so it counts the host kernel's
# structures too, and whatever else happens on the machine meanwhile.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"
# shellcheck source=bench/resident.bash
source "$RVM_SOURCE/bench/resident.bash"

IDLE=${IDLE:-1000}
PYTHONS=${PYTHONS:-100}
WATCH_SECONDS=10
SPARE_KIB=$((1024 * 1024))

# On tmpfs, evidence would count as memory.
export RVM_HOME=$DISK/home
trap 'rvm rm --force --all >/dev/null; rm -rf "$TMPFS" "$DISK"' EXIT

available_kib() {
    awk '$1 == "MemAvailable:" { print $2 }' /proc/meminfo
}

# launch COUNT COMMAND...: returns once every agent has printed. Sets PROCESSES and HOST_KIB.
launch() {
    local before id supervisors n
    before=$(available_kib)
    for ((n = 0; n < $1; n++)); do
        if (($(available_kib) < SPARE_KIB)); then
            echo "This host's memory is nearly full after $n partitions; set IDLE or PYTHONS lower." >&2
            exit 1
        fi
        id=$("${@:2}")
        until [[ -n $(rvm logs "$id") ]]; do
            sleep 0.01
        done
    done
    HOST_KIB=$((before - $(available_kib)))
    supervisors=$(find /proc/[0-9]*/fd -lname "$RVM_HOME/run/*.record" 2>/dev/null | cut -d/ -f3) || true
    mapfile -t PROCESSES < <(cat /proc/[0-9]*/stat 2>/dev/null |
        awk 'NR == FNR { ours[$1]; next } { pid = $1; sub(/.*\) /, "") } pid in ours || $2 in ours { print pid }' \
            <(echo "$supervisors") -)
    [[ $(rvm ps --json | jq '[.partitions[] | select(.state == "running")] | length') == "$1" ]]
    ((${#PROCESSES[@]} == 2 * $1))
}

# report_memory COUNT: sets OWN_MIB, the PSS of each beyond its guest's pages, if that can be read.
report_memory() {
    local kib
    echo "The host's total: $((HOST_KIB / 1024)) MiB, or $((HOST_KIB / $1)) KiB each"
    OWN_MIB=
    if ((EUID != 0)); then
        echo "Only root can read the jailed VMMs' memory maps: run 'sudo ./dev bench fleet'."
        return
    fi
    read -r -a kib < <(usage "${PROCESSES[@]}")
    echo "PSS each: $((kib[0] / $1)) KiB in its two processes, $((kib[2] / $1)) KiB of its guest's pages"
    OWN_MIB=$(jq -n "${kib[0]} / $1 / 1024")
}

# Of every thread, in nanoseconds.
cpu_time() {
    local process
    for process in "${PROCESSES[@]}"; do
        printf '%s\n' "/proc/$process"/task/*/schedstat
    done | xargs cat | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

echo "-- $IDLE idle partitions"
start=$SECONDS
launch "$IDLE" "${RUN[@]}" -d --memory "${GUEST_MIB}M" -- sh -c 'echo ready; exec sleep 1d'
echo "Started one after another in $((SECONDS - start)) s"
report_memory "$IDLE"
[[ -z $OWN_MIB ]] || verdict "PSS each, beyond the guest's pages" "$OWN_MIB" 2 MiB
before=$(cpu_time)
sleep "$WATCH_SECONDS"
verdict "Processor time, in all" "$(jq -n "($(cpu_time) - $before) / 1e7 / $WATCH_SECONDS")" 5 "% of a core"
hyperfine --shell=none --runs 5 --style none --export-json "$RESULTS/fleet-ps.json" 'rvm ps' 2>/dev/null
verdict "rvm ps, the slowest of 5" "$(jq '.results[0].max' "$RESULTS/fleet-ps.json")" 1 s
rvm rm --force --all >/dev/null

echo "-- $PYTHONS Python agents"
on_base python /usr/bin/python3
launch "$PYTHONS" "${GUEST[@]}" -d --memory "${GUEST_MIB}M" -- -I -c \
    'import json, time, urllib.request; print("ready", flush=True); time.sleep(86400)'
report_memory "$PYTHONS"
