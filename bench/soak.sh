#!/usr/bin/env bash
# Mixed work for SOAK_MINUTES (30), at a fifth of a core. Four partitions last throughout, and
# others come and go. It fails if any work does, if a lasting process or guest grows, if anything
# is left behind, or if a log does not verify.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"
# shellcheck source=bench/soak/work.bash
source "$RVM_SOURCE/bench/soak/work.bash"

DURATION=$((${SOAK_MINUTES:-30} * 60))
SHARE_OF_A_CORE=5 # one part in this many
SAMPLES=$RESULTS/soak.samples
declare -A SUPERVISORS

if ((EUID != 0)); then
    echo "Only root can read the jailed VMMs' descriptors: run 'sudo ./dev bench soak'." >&2
    exit 1
fi

supervisor_of() {
    find /proc/[0-9]*/fd -lname "$RVM_HOME/run/$1.record" 2>/dev/null | cut -d/ -f3 || true
}

# PID NAME, of the supervisor of each lasting partition and of its children.
lasting_processes() {
    local partition
    for partition in "${LASTING[@]}"; do
        ps -o pid=,comm= --pid "${SUPERVISORS[$partition]}" --ppid "${SUPERVISORS[$partition]}" |
            sed -E "s|^ *([0-9]+) |\\1 $partition/|"
    done
}

guest_kib() {
    rvm exec "$1" cat /proc/meminfo </dev/null |
        awk '{ kib[$1] = $2 } END { print kib["MemTotal:"] - kib["MemFree:"] }'
}

# Lines of SUBJECT MEASURE VALUE. A host command that is still ending is no subject.
sample() {
    local pid name descriptors partition
    while read -r pid name; do
        [[ $name =~ /(rvm|rvm-vmm|rvm-http)$ ]] || continue
        descriptors=("/proc/$pid/fd"/*)
        echo "$name descriptors ${#descriptors[@]}"
        awk -v name="$name" -v ram=$((GUEST_MIB * 1024)) '
            $1 == "Threads:" { print name, "threads", $2 }
            /^[0-9a-f]+-[0-9a-f]+ / { mappings++ }
            $1 == "Size:" { is_guest = name ~ /vmm/ && $2 >= ram }
            ($1 == "Anonymous:" || $1 == "Swap:") && !is_guest { kib += $2 }
            END { print name, "mappings", mappings; print name, "KiB", kib }' "/proc/$pid"/{status,smaps}
    done < <(lasting_processes)
    for partition in "${LASTING[@]}"; do
        echo "$partition/rvm children $(ps -o pid= --ppid "${SUPERVISORS[$partition]}" | wc -l)"
        # The larger of two, as one may fall between two of the entry process's children.
        echo "$partition/guest KiB $({ guest_kib "$partition" && guest_kib "$partition"; } | sort -n | tail -n 1)"
    done
}

# Of this script, the server and the lasting partitions, with all that they have waited for.
processor_seconds() {
    { printf '%s\n' $$ "$SERVER_PID" && lasting_processes; } | sed -E 's|^([0-9]+).*|/proc/\1/stat|' |
        { xargs cat 2>/dev/null || true; } |
        awk -v tick="$(getconf CLK_TCK)" '{ sub(/.*\) /, ""); sum += $12 + $13 + $14 + $15 }
            END { print sum / tick }'
}

export RVM_HOME=$DISK/home
start_server
trap 'rvm rm --force --all >/dev/null; kill "$SERVER_PID"; rm -rf "$TMPFS" "$DISK"' EXIT
trap 'echo "soak: round ${round:-0} failed at: $BASH_COMMAND" >&2' ERR
set -E
prepare_agent
for partition in "${LASTING[@]}"; do
    SUPERVISORS[$partition]=$(supervisor_of "$(launch "$partition")")
done

: >"$SAMPLES"
began=$SECONDS
for ((round = 1; SECONDS - began < DURATION; round++)); do
    work "$round" $((SECONDS - began)) </dev/null
    sleep "$(jq -n "[$(processor_seconds) * $SHARE_OF_A_CORE - ($SECONDS - $began), 0.2] | max")"
    sample | sed "s/^/$round /" >>"$SAMPLES"
done
rounds=$((round - 1))
echo "$rounds rounds in $((SECONDS - began)) s, with $(processor_seconds) s of processor time"

rvm terminate "${LASTING[@]}" >/dev/null
rvm rm "${LASTING[@]}" >/dev/null
left=$(find "$RVM_HOME/run" "$RVM_HOME/scratch" -mindepth 1)
[[ -z $left ]] || echo "Left behind: $left"

logs=("$RVM_HOME"/evidence/*)
rvm witness verify "${logs[@]}" --key <(rvm key show) >"$RESULTS/soak.verified"
echo "All ${#logs[@]} logs verify, with $(cat "${logs[@]/%//receipts.jsonl}" | wc -l) receipts"

awk -v rounds="$rounds" -v grants="$granted" -f "$RVM_SOURCE/bench/soak/growth.awk" "$SAMPLES" || exit
[[ -z $left ]]
