#!/usr/bin/env bash
# A tunnel's throughput each way, beside the same program on the host, through a plain loopback relay.
# shellcheck source=bench/common.bash
source "$(dirname "$0")/common.bash"

MEGABYTES=1000
ROUNDS=${ROUNDS:-5}

rvm create pump.rvf --add "$BUILD/bench-pump:/bin/" --cap network -- /bin/bench-pump >/dev/null
trap 'kill $(jobs -p); rm -rf "$TMPFS" "$DISK"' EXIT
mkfifo ports
bench-pump serve >ports &
read -r port <ports
bench-pump relay "$port" >ports &
read -r relay_port <ports
TUNNELLED=(rvm run pump.rvf --key rvforge-publisher.pub --grant "network=127.0.0.1:$port" --)

# TLS moves 16 KiB at a time, and most other programs 64 KiB.
for kibibytes in 64 16; do
    for direction in up down; do
        amount=("$MEGABYTES" "$((kibibytes * 1024))")
        rm -f relayed tunnelled
        for ((round = 0; round < ROUNDS; round++)); do
            bench-pump "$direction" "$relay_port" "${amount[@]}" >>relayed
            "${TUNNELLED[@]}" "$direction" "$port" "${amount[@]}" </dev/null >>tunnelled
        done
        ours=$(median tunnelled) peer=$(median relayed)
        verdict_at_least "Tunnel $direction, $kibibytes KiB a call, $ours MB/s" \
            "$(jq -n "$ours / $peer")" 0.5 "of the relay's $peer MB/s"
    done
done | tee "$RESULTS/tunnel.txt"
