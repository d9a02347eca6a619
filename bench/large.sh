#!/usr/bin/env bash
# Packing and validating a container with a large model, beside one SHA-256 pass over that model.
# MODEL_MIB is its size.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

# measured NAME COMMAND...
measured() {
    /usr/bin/time --output figures --format '%e %M' "${@:2}" >/dev/null
    read -r seconds peak <figures
    floor=${floor:-$seconds}
    awk -v name="$1" -v seconds="$seconds" -v peak="$peak" -v floor="$floor" \
        'BEGIN { printf "%-20s %8.2f %8.1f %9.1f\n", name, seconds, seconds / floor, peak / 1024 }'
}

openssl enc -aes-128-ctr -K 00000000000000000000000000000000 -iv 00000000000000000000000000000000 \
    < <(head -c "${MODEL_MIB:-5120}M" /dev/zero) >"$DISK/model"
printf '%-20s %8s %8s %9s\n' "${MODEL_MIB:-5120} MiB" seconds ratio "peak MiB"
measured "openssl sha256" openssl dgst -sha256 "$DISK/model"
measured create rvm create "$DISK/a.rvf" --with /bin/busybox --add "$DISK/model:/" -- /bin/busybox
measured validate rvm validate "$DISK/a.rvf"
measured "validate --deep" rvm validate "$DISK/a.rvf" --deep
