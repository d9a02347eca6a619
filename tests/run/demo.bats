#!/usr/bin/env bats
# What `./dev demo` runs once it has built rvm.

load ../harness

setup() {
    enter_scratch
}

@test "the demo packs, runs, refuses and verifies" {
    needs_machine
    run -0 "$RVM_SOURCE/scripts/demo" "$PWD/demo"
    contains "$output" "rvm: refused fs.read of /workspace/.env"
    contains "$output" "evidence: valid"
    contains "$output" "exit status 125"
    contains "$(<demo/report/TODO.md)" "src/billing.py:2: FIXME: round to cents"
    run -1 grep -r rotate demo/report
}

@test "the demo leaves a folder that exists alone, and says what to do" {
    mkdir demo
    run -1 "$RVM_SOURCE/scripts/demo" demo
    contains "$output" "remove it, or name a new folder"
    rmdir demo
}

@test "without KVM, doctor is content once emulation is chosen and QEMU is there" {
    needs_pairing micro qemu-tcg
    local hidden=(bwrap --bind / / --dev /dev --unsetenv RVM_BACKEND --setenv HOME "$PWD")
    "${hidden[@]}" true || skip "bubblewrap cannot make a mount namespace here"
    run -1 "${hidden[@]}" rvm doctor
    contains "$output" "problem  kvm"
    run -0 "${hidden[@]}" env RVM_BACKEND=qemu-tcg rvm doctor
    contains "$output" "not a security boundary"
    run -1 "${hidden[@]}" env RVM_BACKEND=qemu-tcg PATH="$RVM_BUILD" rvm doctor
    contains "$output" "qemu-system-x86_64 is not on PATH"
    run -1 "${hidden[@]}" env RVM_BACKEND=qemu rvm doctor
    contains "$output" "RVM_BACKEND names no backend"
}

@test "without KVM, the demo says so, and emulates" {
    needs_pairing micro qemu-tcg
    local hidden=(bwrap --bind / / --dev /dev --unsetenv RVM_BACKEND)
    "${hidden[@]}" true || skip "bubblewrap cannot make a mount namespace here"
    run -0 "${hidden[@]}" "$RVM_SOURCE/scripts/demo" "$PWD/demo"
    contains "$output" "KVM is not usable here"
    contains "$output" "backend qemu-tcg; exited, exit code 0"
}
