#!/usr/bin/env bash
# A cold start of Python and of Node: the whole `rvm run`, with the base copied and verified, beside
# two process sandboxes on the same files.
# shellcheck source=bench/race.bash
source "$(dirname "${BASH_SOURCE[0]}")/race.bash"

# cold_start BASE TARGET PROGRAM ARGUMENT...
cold_start() {
    echo "${*:3}"
    on_base "$1" "$3"
    contender bubblewrap "${NATIVE[@]}" "${@:4}"
    contender rvm "${GUEST[@]}" --evidence "$TMPFS/evidence" -- "${@:4}"
    contender "rvm, evidence on disk" "${GUEST[@]}" --evidence "$DISK/evidence" -- "${@:4}"
    contender gVisor "${GVISOR[@]}" --root "$TREE" "${@:3}"
    race "$1"
    judge "$1" gVisor "$2"
}

cold_start python 0.5 /usr/bin/python3 -I -c pass
cold_start node 0.8 /usr/bin/node -e 0
