#!/usr/bin/env bash
# Verifying a long log on every core, beside libsodium's bare verification on every core. The two
# take turns, and the middle round counts. RECEIPTS sets the length.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

RECEIPTS=${RECEIPTS:-1000000}
ROUNDS=3
CORES=$(nproc)

bare_rate() {
    seq "$CORES" | xargs -P "$CORES" -I{} bench-evidence rate | awk '{ sum += $1 } END { print sum }'
}

bench-evidence write long "$RECEIPTS"
rvm key show >host.jwks
after=$(bare_rate)
for ((round = 0; round < ROUNDS; round++)); do
    before=$after
    /usr/bin/time -f '%e %M' -o used rvm witness verify long --key host.jwks >/dev/null
    after=$(bare_rate)
    awk -v receipts="$RECEIPTS" -v bare=$(((before + after) / 2)) \
        '{ print bare * $1 / receipts, int(receipts / $1), bare, $2 / 1024 }' used
done | sort -n >rounds

awk -v cores="$CORES" '{ printf "%d receipts a second on %d cores; libsodium verifies %d\n", $2, cores, $3 }' rounds
read -r ratio _ _ memory < <(sed -n "$((ROUNDS / 2 + 1))p" rounds)
verdict "a receipt" "$ratio" 1.25 "times a bare verification's time"
verdict "peak memory" "$memory" 64 MiB
