#!/usr/bin/env bash
# Copying, sealing and verifying a large container as a launch does, beside one SHA-256 pass over the
# same file. The verdict is not seen from outside, so the time runs on to the agent's first output.
# MODEL_MIB is the size of the model in it.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

ROUNDS=${ROUNDS:-7}
MODEL_MIB=${MODEL_MIB:-1024}

openssl enc -aes-128-ctr -K 00000000000000000000000000000000 -iv 00000000000000000000000000000000 \
    < <(head -c "${MODEL_MIB}M" /dev/zero) >"$DISK/model"
rvm create "$DISK/a.rvf" --with /bin/busybox --add "$DISK/model:/" \
    -- /bin/busybox echo verified >/dev/null
rm "$DISK/model"

bench-first-output "$ROUNDS" -- openssl dgst -sha256 "$DISK/a.rvf" \
    -- rvm run "$DISK/a.rvf" --key rvforge-publisher.pub >figures </dev/null
{
    read -r peer _
    read -r ours _
} <figures
{
    echo "$MODEL_MIB MiB: openssl dgst -sha256 takes $peer ms, and a launch $ours ms"
    verdict "Copying and verifying" "$(jq -n "$ours / $peer")" 1.3 "times openssl"
} | tee "$RESULTS/large.txt"
