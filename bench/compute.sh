#!/usr/bin/env bash
# Work that makes no system call of its own, timed from inside: in the guest, and on the host's
# Linux with the same files. Runs alternate, and each side's fastest counts, as noise only adds.
WORK=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=bench/common.bash
source "$WORK/common.bash"

ROUNDS=${ROUNDS:-15}

# compare BASE PROGRAM OPTION FILE: the program prints a line "NAME SECONDS" for each piece of work.
compare() {
    local round name ratio
    on_base "$1" "$2"
    for ((round = 0; round < ROUNDS; round++)); do
        "${NATIVE[@]}" "$3" "$(<"$WORK/$4")" >>"$1.native"
        "${GUEST[@]}" --memory 1G -- "$3" "$(<"$WORK/$4")" </dev/null >>"$1.guest"
    done
    awk '{ side = NR > FNR; if (!((side, $1) in best) || $2 < best[side, $1]) best[side, $1] = $2
           names[$1] }
         END { for (name in names) print name, best[1, name] ? best[1, name] / best[0, name] : "" }' \
        "$1.native" "$1.guest" | sort | while read -r name ratio; do
        verdict "$1, $name" "$ratio" 1.05 "times native"
    done
}

compare python /usr/bin/python3 -c compute.py
compare node /usr/bin/node -e compute.js
