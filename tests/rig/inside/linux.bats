#!/usr/bin/env bats
# shellcheck disable=SC2016 # the guest's shell expands these
# Linux on our own VMM, which needs standard KVM.

load ../../run/common
load ../../run/detached

setup_file() {
    make_agent
}

setup() {
    needs_pairing linux kvm
    enter_test
}

linux() {
    agent --guest linux --timeout 5m --evidence ev "$@"
}

@test "three processors are one package, RAM spans the hole, and powering off ends the run" {
    run -125 linux --cpus 3 --memory 3200M --kernel "$RVM_BUILD/rvm-linux" -- sh -c '
        echo "<3>found" $(cat /sys/devices/system/cpu/cpu*/topology/core_siblings_list \
            /sys/devices/system/cpu/cpu*/topology/thread_siblings_list /proc/sys/kernel/tainted
            awk "/System RAM/ { print \$1 }" /proc/iomem) >/dev/kmsg
        poweroff -f'
    contains "$output" "found 0-2 0-2 0-2 0 1 2 0 00001000-0009efff 00100000-bfffffff 100000000-107ffffff"
    ended_as ev "failed 125 power_off"
}

@test "a panic is named, with the kernel's last words" {
    run -125 linux --memory 64M -- sh -c 'echo 1 >/proc/sys/vm/panic_on_oom; tail /dev/zero'
    contains "$output" "guest kernel: Kernel panic"
    [[ $output != *'\x0d'* ]]
    ended_as ev "failed 125 panic"
}

@test "a container's own kernel boots, in place of the machine that was begun for the micro guest" {
    rvm create own.rvf --add "$PUB:/file" --kernel "$RVM_BUILD/tests/guests/triple_fault" \
        --key-file "$FIXTURES/rvforge-publisher.key" -- /file
    run -125 rvm run own.rvf --key "$PUB" --evidence ev --timeout 5m
    contains "$output" "guest kernel: last words"
    ended_as ev "failed 125 triple_fault"
}

@test "kvmclock, each processor's timer and the interrupt's route survive a pause, a save and a load" {
    detach a 'echo kvm-clock >/sys/devices/system/clocksource/clocksource0/current_clocksource
        echo 2 >/proc/irq/5/smp_affinity
        read -r before _ </proc/uptime
        echo ready
        until read -r script && [ "$script" ]; do sleep 0.1; read -r before _ </proc/uptime; done
        eval "$script"' --guest linux --cpus 2 --memory 64M
    rvm suspend a
    rvm resume a
    rvm checkpoint a -o saved --terminate
    cat >script <<'END'
interrupts() { awk '/virtio/ { print $2, $3 }' /proc/interrupts; }
set -- $(interrupts)
for mask in 1 2; do taskset $mask sleep 0.05 && echo woke; done
until [ "$(interrupts)" != "$1 $2" ]; do echo waiting >&2; done
interrupts | awk "{ print \$1 - $1, (\$2 > $2) }"
awk "{ print (\$1 > $before && \$1 < $before + 300) }" /proc/uptime
cat /sys/devices/system/clocksource/clocksource0/current_clocksource
END
    run -0 --separate-stderr rvm restore saved --timeout 5m < <(paste -sd';' script)
    equals "${lines[*]}" "woke woke 0 1 1 kvm-clock"
}
