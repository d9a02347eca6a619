#!/usr/bin/env bats
# Checkpoints of the Linux guest, which needs standard KVM.
# shellcheck disable=SC2016 # the guest's shell expands these

load ../../state/common

setup_file() {
    make_stateful_agent
}

@test "the Linux guest goes on from a checkpoint, with its memory and an open file of its state" {
    needs_pairing linux kvm
    enter_test
    start --name a --guest linux --cpus 2 --memory 128M --grant persistent-state=notes -- sh -c '
        exec 3>/state/notes/count; n=1; echo $n >&3; echo ready
        until read -r step; do :; done; echo $((n + step)) >&3; cat /state/notes/count'
    rvm checkpoint a -o saved --terminate
    exits_with 143
    equals "$(rvm restore saved --grant persistent-state=notes --evidence next <<<2 | xargs)" "1 3"
    contains "$(verify ev next)" "these 2 logs are one history"
}
