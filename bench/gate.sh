#!/usr/bin/env bash
# What the gate costs: one decision over fifty policies and the default packs, and whole actions
# with their signed receipts, beside libsodium's bare signing in the same process.
WORK=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=bench/common.bash
source "$WORK/common.bash"

POLICY=$WORK/gate/policy.cedar
ROUNDS=100
GUEST_ROUNDS=5
GUEST_FILES=1000

bench-gate "$POLICY" "$STORE/judged" "$ROUNDS" >figures
declare -A took
while read -r name microseconds; do
    took[$name]=$microseconds
done <figures

# guest_time APPLET: microseconds for the fastest run that gives every file to that applet.
guest_time() {
    local round start
    for ((round = 0; round < GUEST_ROUNDS; round++)); do
        start=${EPOCHREALTIME/[.,]/}
        rvm run coder.rvf --key rvforge-publisher.pub --policy "$POLICY" --evidence "$STORE/ev" \
            --grant filesystem=project:/workspace --workdir /workspace/src \
            -- "$1" "${files[@]}" </dev/null
        echo $((${EPOCHREALTIME/[.,]/} - start))
        rm -r "$STORE/ev"
    done | sort -n | sed -n 1p
}

# rate WHAT MICROSECONDS [TARGET]
rate() {
    local what share
    what="$1, $(jq -n "1e6 / $2 | floor") a second"
    share=$(jq -n "${took[signature]} / $2")
    if (($# > 2)); then
        verdict_at_least "$what" "$share" "$3" "of the signing rate"
    else
        printf '%s: %.2f of the signing rate\n' "$what" "$share"
    fi
}

rvm policy check "$POLICY" --json | jq -r '"\(.files[0].rules) policies, and the default packs"'
verdict "a decision, over all classes" "${took[decision]}" 10 µs
verdict "a decision on fs.write, which meets the most rules" "${took[write-decision]}" 10 µs
awk "BEGIN { printf \"libsodium signs %d a second\n\", 1e6 / ${took[signature]} }"
rate "gated, signed actions" "${took[action]}" 0.5
rate "the same with a signed outcome each" "${took[action-with-outcome]}"

jq '.listing.name = "coder" | .version = "1.4.0"' rvforge.json >named.json
mv named.json rvforge.json
rvm create coder.rvf --with /bin/busybox --cap filesystem -- /bin/busybox >/dev/null
mapfile -t files < <(seq "$GUEST_FILES")
mkdir -p project/src
(cd project/src && touch "${files[@]}")
rate "files that a guest opens, reads and closes, each with two receipts" \
    "$(jq -n "($(guest_time cat) - $(guest_time true)) / $GUEST_FILES")"
