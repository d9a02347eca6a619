#!/usr/bin/env bats
# shellcheck disable=SC2016 # the guest's shell expands these
# Linux on our own VMM, which needs standard KVM.

load ../../run/common

setup_file() {
    make_agent
}

setup() {
    needs_pairing linux kvm
    enter_test
}

linux() {
    agent --guest linux --timeout 5m "$@"
}

@test "three processors are one package, and the device interrupts whichever is chosen" {
    run -0 --separate-stderr linux --cpus 3 --memory 4G -- sh -c '
        cat /sys/devices/system/cpu/cpu*/topology/core_siblings_list | uniq -c
        cat /sys/devices/system/cpu/cpu*/topology/thread_siblings_list
        awk "/MemTotal/ { print int(\$2 / 100000) }" /proc/meminfo
        echo 4 >/proc/irq/5/smp_affinity
        until awk "/virtio/ { exit \$4 == 0 }" /proc/interrupts; do echo waiting >&2; done
        cat /proc/sys/kernel/tainted'
    equals "$(xargs <<<"$output")" "3 0-2 0 1 2 41 0"
}

@test "a panic is named, with the kernel's last words" {
    run -125 linux --evidence ev -- sh -c 'echo 1 >/proc/sys/vm/panic_on_oom; tail /dev/zero'
    contains "$output" "guest kernel: Kernel panic"
    [[ $output != *'\x0d'* ]]
    ended_as ev "failed 125 panic"
}

@test "a guest that powers off does not hang" {
    run -125 linux --evidence ev --cpus 2 -- poweroff -f
    ended_as ev "failed 125 power_off"
}

@test "a container's own kernel boots, in place of the machine that was begun for the micro guest" {
    rvm create own.rvf --root "$FIXTURES/root" --kernel "$RVM_BUILD/rvm-linux" \
        --key-file "$FIXTURES/rvforge-publisher.key" -- /bin/busybox
    run -0 --separate-stderr rvm run own.rvf --key "$PUB" --evidence ev --timeout 5m -- cat /proc/cmdline
    contains "$output" virtio_mmio.device=
    equals "$(jq -r .kernel_origin ev/launch.json)" container
}
