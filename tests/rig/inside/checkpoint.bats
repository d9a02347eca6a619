#!/usr/bin/env bats
# Checkpoints of the Linux guest, which needs standard KVM.

load ../../state/common
load ../../run/detached

setup_file() {
    make_stateful_agent
}

@test "a counter in the Linux guest survives checkpoints and restores, with its files and state open" {
    needs_pairing linux kvm
    enter_test
    counter_survives --guest linux --cpus 2 --memory 128M
}
