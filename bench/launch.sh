#!/usr/bin/env bash
# The whole of `rvm run` for `busybox true` (verify, attest, boot, run, sign, tear down), beside
# two process sandboxes and the floor, in one run of hyperfine. Then its phases, and a chart.
# shellcheck source=bench/race.bash
source "$(dirname "${BASH_SOURCE[0]}")/race.bash"

# In the order of launch/marks.c.
PHASES=(
    "read the options, seal the kernel, start the VMM"
    "copy, hash and verify the container; plan"
    "measure, sign the report, write the launch receipt"
    "the guest loads and runs the agent"
    "sign the exit receipt and the checkpoint"
    "wait until the VM is gone"
)

median_of() {
    jq --arg name "$1" '.results[] | select(.command == $name) | .median * 1000' "$RESULTS/launch.json"
}

print_phases() {
    local i
    for i in "${!PHASES[@]}"; do
        cut -d' ' -f$((i + 1)) marks | jq --slurp --raw-output --arg name "${PHASES[i]}" \
            'sort | "rvm\t\($name)\t\(.[length / 2 | floor])"'
    done | awk -F '\t' -v whole="$(median_of rvm)" '
        { print; whole -= $3 }
        END { print "rvm\tthe rest: loading and ending the process\t" whole }'
}

contender "an empty VM" bench-floor
contender bubblewrap bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc /bin/busybox true
contender rvm "${RUN[@]}" --evidence "$TMPFS/evidence" -- true
contender "rvm, timing its phases" env BENCH_MARKS=marks LD_PRELOAD="$BUILD/libbench-marks.so" \
    "${RUN[@]}" --evidence "$TMPFS/evidence" -- true
contender "rvm, evidence on disk" "${RUN[@]}" --evidence "$DISK/evidence" -- true
contender gVisor "${GVISOR[@]}" /bin/busybox true
race launch
echo "The disk's filesystem is $(findmnt --noheadings --output FSTYPE --target "$DISK" | tail -1)."
judge launch bubblewrap 1
judge launch gVisor 0.1

print_phases | tee phases | awk -F '\t' '{ printf "%6.2f ms  %s\n", $3, $2 }'
for peer in "an empty VM" bubblewrap; do
    printf '%s\t\t%s\n' "$peer" "$(median_of "$peer")"
done | cat - phases | awk -f "$RVM_SOURCE/bench/launch/chart.awk" >"$RESULTS/launch.svg"
echo "The chart is $RESULTS/launch.svg"
