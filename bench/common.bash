# Sourced by every benchmark. Leaves it in an empty folder on tmpfs that holds a signed BusyBox
# agent, which "${RUN[@]}" runs. $DISK is an empty folder on the disk that holds the build.
# State and evidence go to $STORE: that tmpfs folder, or with ON_DISK=1 that on the disk.
set -euo pipefail

RVM_SOURCE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
BUILD=${RVM_BUILD:-$RVM_SOURCE/build}
RESULTS=$BUILD/bench-results
export RVM_SOURCE RVM_BUILD=$BUILD
# shellcheck source=tests/images/bases.bash
source "$RVM_SOURCE/tests/images/bases.bash"
# shellcheck source=bench/verdict.bash
source "$RVM_SOURCE/bench/verdict.bash"
mkdir -p "$RESULTS"
TMPFS=$(mktemp -d /dev/shm/rvm-bench.XXXXXX)
DISK=$(mktemp -d "$BUILD/bench.XXXXXX")
trap 'rm -rf "$TMPFS" "$DISK"' EXIT
cd "$TMPFS"
STORE=$TMPFS
[[ -z ${ON_DISK:-} ]] || STORE=$DISK
export RVM_HOME=$STORE/home PATH=$BUILD:$PATH

rvm init --keygen >/dev/null
rvm create busybox.rvf --with /bin/busybox -- /bin/busybox >/dev/null
RUN=(rvm run busybox.rvf --key rvforge-publisher.pub)
"${RUN[@]}" --evidence first -- true </dev/null
echo "Evidence: on $(findmnt --noheadings --output FSTYPE --target "$STORE" | tail -1)"
echo "KVM: $(rvm attest verify first --key <(rvm key show) --json | jq -r '.. | .virtualization? // empty')"

# on_base NAME PROGRAM: then "${GUEST[@]}" runs PROGRAM in a partition on that base, and
# "${NATIVE[@]}" runs it under bubblewrap on the same files, which are in $TREE.
# shellcheck disable=SC2034 # the benchmarks use these
on_base() {
    install_base "$1"
    rvm create "$1.rvf" --base "$1" -- "$2" >/dev/null
    TREE=$(base_root "$1")
    NATIVE=(bwrap --unshare-all --ro-bind "$TREE" / --dev /dev --proc /proc --clearenv "$2")
    GUEST=(rvm run "$1.rvf" --key rvforge-publisher.pub)
}

# in_rig COMMAND...: what it prints when it runs in the rig.
in_rig() {
    if ! "$RVM_SOURCE/tests/rig/run" -- "$@" >"$TMPFS/rig.tap"; then
        cat "$TMPFS/rig.tap" >&2
        return 1
    fi
    sed -n 's/^# //p' "$TMPFS/rig.tap"
}

# median FILE: of its lines, which are numbers.
median() {
    sort -n "$1" | awk '{ values[NR] = $1 } END { print values[int(NR / 2) + 1] }'
}
