#!/usr/bin/env bash
# A tunnel's throughput each way, beside the same program on a plain loopback socket.
# shellcheck source=bench/common.bash
source "$(dirname "$0")/common.bash"

MEGABYTES=1000
ROUNDS=5
TARGET=500

rvm create pump.rvf --add "$BUILD/bench-pump:/bin/" --cap network -- /bin/bench-pump >/dev/null
coproc SERVER { exec bench-pump serve; }
trap 'kill "$SERVER_PID"; rm -rf "$TMPFS" "$DISK"' EXIT
read -r port <&"${SERVER[0]}"
TUNNELLED=(rvm run pump.rvf --key rvforge-publisher.pub --grant "network=127.0.0.1:$port" --)

median() {
    sort -n "$1" | sed -n "$((ROUNDS / 2 + 1))p"
}

# TLS moves 16 KiB at a time, and most other programs 64 KiB.
for kibibytes in 64 16; do
    for direction in up down; do
        job=("$direction" "$port" "$MEGABYTES" "$((kibibytes * 1024))")
        rm -f plain tunnelled
        for ((round = 0; round < ROUNDS; round++)); do
            bench-pump "${job[@]}" >>plain
            "${TUNNELLED[@]}" "${job[@]}" </dev/null >>tunnelled
        done
        awk -v what="$direction, $kibibytes KiB a call" -v ours="$(median tunnelled)" \
            -v plain="$(median plain)" -v target="$TARGET" 'BEGIN {
            printf "Tunnel %s: %d MB/s, %.2f of plain loopback (%d MB/s); ", what, ours, ours / plain, plain
            printf "the target is at least %d: %s\n", target, (ours >= target ? "met" : "MISSED") }'
    done
done | tee "$RESULTS/tunnel.txt"
