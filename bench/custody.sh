#!/usr/bin/env bash
# A launch with a chain of custody of seven links beside one with none, and `rvm build` of a .deb
# beside dpkg-deb on the same files.
# shellcheck source=bench/race.bash
source "$(dirname "${BASH_SOURCE[0]}")/race.bash"

for _ in {1..6}; do
    rvm validate busybox.rvf --quiet
done
cp busybox.rvf bare.rvf
contender "seven links" "${RUN[@]}" --evidence "$TMPFS/evidence" -- true
contender "no chain" rvm run bare.rvf --key rvforge-publisher.pub --evidence "$TMPFS/evidence" -- true
race custody

BUILD_DEB=(rvm build busybox.rvf deb --out out --force --quiet)
"${BUILD_DEB[@]}"
dpkg-deb --raw-extract out/bundles/deb/*.deb tree
contender "rvm build" "${BUILD_DEB[@]}"
contender "dpkg-deb --build" dpkg-deb -Zgzip -z6 --build tree peer.deb
contender "rvm verify" rvm verify out --key rvforge-publisher.pub
race bundles
