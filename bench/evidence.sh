#!/usr/bin/env bash
# Verifying a long log on every core, beside libsodium's bare verification on every core, before
# and after. RECEIPTS sets the length.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

RECEIPTS=${RECEIPTS:-1000000}
CORES=$(nproc)

bare_rate() {
    seq "$CORES" | xargs -P "$CORES" -I{} bench-evidence rate | awk '{ sum += $1 } END { print sum }'
}

bench-evidence write long "$RECEIPTS"
rvm key show >host.jwks
before=$(bare_rate)
/usr/bin/time -f '%e %M' -o used rvm witness verify long --key host.jwks
bare=$(((before + $(bare_rate)) / 2))
read -r seconds kilobytes <used

awk "BEGIN { printf \"%d receipts a second on %d cores; libsodium verifies %d\n\", $RECEIPTS / $seconds, $CORES, $bare }"
verdict "a receipt" "$(awk "BEGIN { print $bare * $seconds / $RECEIPTS }")" 1.25 "times a bare verification's time"
verdict "peak memory" "$(awk "BEGIN { print $kilobytes / 1024 }")" 64 MiB
