#!/usr/bin/env bats
# Which kernel boots, and how it is measured. Kernels that stop at once stand in for Linux, so these
# need no build of it.

load common

setup_file() {
    make_agent
    cp "$RVM_BUILD/tests/guests/panic" sealed
    cp "$RVM_BUILD/tests/guests/triple_fault" given
    rvm create kernel.rvf --root root --kernel sealed -- /bin/busybox >/dev/null
    rvm create linux.rvf --root root --guest linux -- /bin/busybox >/dev/null
}

# An installation of its own, in which a test decides what there is of the Linux guest.
setup() {
    enter_test
    mkdir bin
    find "$RVM_BUILD" -maxdepth 1 -type f -name 'rvm*' ! -name 'rvm-linux' ! -name 'rvm-initramfs' \
        ! -name '*.debug' -exec cp {} bin/ \;
    PATH=$PWD/bin:$PATH
}

emulated() {
    rvm run "$FIXTURES/$1" --key "$PUB" --backend qemu-tcg --timeout 5m "${@:2}"
}

named() {
    echo "sha256:$(sha256sum <"$1" | cut -d' ' -f1)"
}

# boots FILE ORIGIN ENDING CONTAINER OPTION...
boots() {
    rm -rf ev
    run -125 emulated "$4" --evidence ev "${@:5}"
    ended_as ev "failed 125 $3"
    printf '{"initramfs":"%s","linux":"%s"}' "$(named bin/rvm-initramfs)" "$(named "$1")" >both
    equals "$(jq -r '"\(.machine.guest) \(.kernel_origin) \(.measurements.kernel)"' ev/launch.json)" \
        "linux $2 $(named both)"
    equals "$(jq -cS .kernel ev/launch.json)" "$(<both)"
}

@test "the operator's kernel comes before the container's, and that before ours; each is measured" {
    needs_pairing micro qemu-tcg
    echo archive >bin/rvm-initramfs
    cp "$FIXTURES/given" bin/rvm-linux
    boots bin/rvm-linux rvm power_off linux.rvf
    boots "$FIXTURES/sealed" container panic kernel.rvf
    echo another >bin/rvm-initramfs
    boots "$FIXTURES/given" operator power_off kernel.rvf --kernel "$FIXTURES/given"
}

@test "a kernel that is missing or unfit refuses the launch, and says what to do" {
    needs_pairing micro qemu-tcg
    refuses rvm-linux "./dev build linux" -- emulated linux.rvf
    refuses rvm-initramfs "./dev build linux" -- emulated kernel.rvf
    echo archive >bin/rvm-initramfs
    refuses "--kernel" "No such file" -- emulated a.rvf --kernel absent
    refuses "--kernel" "not a regular file" -- emulated a.rvf --kernel bin
    refuses "--kernel" "not a Linux kernel" -- emulated a.rvf --kernel "$PUB"
    refuses "leave out --guest micro" -- emulated a.rvf --kernel "$FIXTURES/given" --guest micro
    refuses "from 1 to 64" -- emulated linux.rvf --cpus 65
    head -c 200 "$FIXTURES/given" >short
    refuses "cut short" -- emulated a.rvf --kernel short --evidence ev
    equals "$(receipts ev '"\(.decision) \(.reason)"' | head -1)" "deny machine"
}

@test "a sealed kernel is a signed KERNEL segment, and cannot be changed" {
    run -0 rvm inspect "$FIXTURES/kernel.rvf"
    contains "$output" KERNEL
    rvm validate "$FIXTURES/kernel.rvf" --deep --key "$PUB"
    cp "$FIXTURES/kernel.rvf" changed.rvf
    flip_byte changed.rvf $(($(grep -aobm1 NKVR changed.rvf | cut -d: -f1) + 200))
    refuses "altered" -- rvm run changed.rvf --key "$PUB"

    run -5 rvm create b.rvf --unsigned --kernel "$PUB"
    contains "$output" "not a Linux kernel"
    run -2 rvm create b.rvf --unsigned --kernel "$FIXTURES/given" --guest micro
    [[ ! -e b.rvf ]]
}

@test "under PVM, Linux is refused at once, and the operator can still choose the micro guest" {
    needs_kvm
    ! has_hardware_kvm || skip "this KVM is not PVM"
    refuses PVM "--backend qemu-tcg" -- agent --guest linux -- true
    refuses PVM "--backend qemu-tcg" -- rvm run "$FIXTURES/kernel.rvf" --key "$PUB"
    equals "$(rvm run "$FIXTURES/kernel.rvf" --key "$PUB" --guest micro -- echo small)" small
}
