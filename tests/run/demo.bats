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

@test "without KVM, the demo says so, and emulates" {
    needs_pairing micro qemu-tcg
    local hidden=(bwrap --bind / / --dev /dev --unsetenv RVM_BACKEND)
    "${hidden[@]}" true || skip "bubblewrap cannot make a mount namespace here"
    run -0 "${hidden[@]}" "$RVM_SOURCE/scripts/demo" "$PWD/demo"
    contains "$output" "KVM is not usable here"
    contains "$output" "backend qemu-tcg; exited, exit code 0"
}
