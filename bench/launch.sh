#!/usr/bin/env bash
# The whole of `rvm run` for `busybox true` (verify, attest, boot, run, sign, tear down), beside
# two process sandboxes, in one run of hyperfine.
# shellcheck source=bench/race.bash
source "$(dirname "${BASH_SOURCE[0]}")/race.bash"

contender bubblewrap bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc /bin/busybox true
contender rvm "${RUN[@]}" --evidence "$TMPFS/evidence" -- true
contender "rvm, evidence on disk" "${RUN[@]}" --evidence "$DISK/evidence" -- true
contender gVisor "${GVISOR[@]}" /bin/busybox true
race launch
echo "The disk's filesystem is $(findmnt --noheadings --output FSTYPE --target "$DISK" | tail -1)."
judge launch bubblewrap 2
