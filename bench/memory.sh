#!/usr/bin/env bash
# What an idle partition costs in its two processes, beyond the pages of its guest. The host
# kernel's own structures for the VM are in neither process's account.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"
# shellcheck source=bench/resident.bash
source "$RVM_SOURCE/bench/resident.bash"

row() {
    printf '%-12s %9s %9s %15s\n' "$@"
}

coproc "${RUN[@]}" --memory "${GUEST_MIB}M" -- sh -c 'echo ready; read -r'
supervisor=$!
read -r _ <&"${COPROC[0]}"
vmm=$(grep -ls "^PPid:.$supervisor\$" /proc/[0-9]*/status | cut -d/ -f3) || true

# The VMM lets no process of its own user look inside it.
if [[ ! -r /proc/$vmm/smaps ]] || ! head -1 "/proc/$vmm/smaps" &>/dev/null; then
    echo "Only root can read the jailed VMM's memory map: run 'sudo ./dev bench memory'."
else
    read -r -a ours < <(usage "$supervisor")
    read -r -a its < <(usage "$vmm")
    row "" "PSS KiB" "RSS KiB" "guest's pages"
    row supervisor "${ours[@]}"
    row VMM "${its[@]}"
    verdict "Together, PSS" "$(jq -n "(${ours[0]} + ${its[0]}) / 1024")" 2 MiB
fi

echo >&"${COPROC[1]}"
wait "$supervisor"
