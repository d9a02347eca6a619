#!/usr/bin/env bash
# What persistent state and checkpoints cost, beside plain files on the same disk.
# STATE_MIB is the size of the large state, and of the agent that is saved.
# shellcheck disable=SC2016 # the guest's shell expands these
# shellcheck source=bench/race.bash
source "$(dirname "${BASH_SOURCE[0]}")/race.bash"

size=${STATE_MIB:-32}
export RVM_HOME=$DISK/home
trap 'rvm rm --force --all >/dev/null; rm -rf "$TMPFS" "$DISK"' EXIT
rvm create keeper.rvf --with /bin/busybox --cap persistent-state --cap filesystem -- /bin/busybox >/dev/null
keeper=(rvm run keeper.rvf --key rvforge-publisher.pub --evidence "$TMPFS/evidence" --workdir /state/s)
syncs='for n in $(seq 10); do echo $n >>count; sync count; done'
mkdir "$DISK/plain"

# contend NAME COMMAND...
contend() {
    rm -rf evidence
    contender "$@"
}

contend "10 fsyncs, folder" "${keeper[@]}" --grant "filesystem=$DISK/plain:/state/s:rw" -- sh -c "$syncs"
contend "10 fsyncs, empty state" "${keeper[@]}" --grant persistent-state=s -- sh -c "$syncs"
race state-small

large=(--grant "persistent-state=s:$((size + 1))M")
rm -rf evidence
"${keeper[@]}" "${large[@]}" -- dd if=/dev/urandom of=ballast bs=1M count="$size" status=none
head -c "${size}M" /dev/urandom >ballast
contend "dd $size MiB, synced" dd if=ballast of="$DISK/plain/ballast" bs=1M conv=fsync
contend "load $size MiB" "${keeper[@]}" "${large[@]}" -- true
contend "load and commit $size MiB" "${keeper[@]}" "${large[@]}" -- touch count
race state-large

rvm run keeper.rvf --key rvforge-publisher.pub -d --name held --memory "$((2 * size + 128))M" -- sh -c "
    dd if=/dev/urandom of=/tmp/ballast bs=1M count=$size status=none
    trap 'exit 0' CONT; echo ready; sleep 100000 & wait" >/dev/null
until [[ -n $(rvm logs held) ]]; do sleep 0.1; done
contend "dd $size MiB, synced" dd if=ballast of="$DISK/plain/ballast" bs=1M conv=fsync
contend "checkpoint $size MiB" rvm checkpoint held -o "$DISK/saved"
rvm checkpoint held -o "$DISK/kept"
contend "restore $size MiB" rvm restore "$DISK/kept" --evidence "$TMPFS/evidence"
race checkpoint
echo "The snapshot has $(stat -c %s "$DISK/kept") bytes."
