#!/usr/bin/env bats
# How the rig judges what its suites print.

load ../harness

tally() {
    printf '%s\n' "$@" | "$RVM_SOURCE/tests/rig/tally" /dev/null
}

@test "suites join into one numbered stream with a summary" {
    run -0 tally 1..2 'ok 1 one' 'ok 2 two # skip no data' 1..1 'not ok 1 # SKIP three' 'rig: finished'
    equals "$output" "ok 1 one
ok 2 two # skip no data
ok 3 # SKIP three
1..3
1 passed, 0 failed, 2 skipped"
}

@test "one failure fails the run" {
    run -1 tally 'ok 1 one' 'not ok 2 two' 'rig: finished'
    equals "${lines[-1]}" "1 passed, 1 failed, 0 skipped"
}

@test "a skip for want of KVM fails the run, from bats or from cmocka" {
    run -1 tally 'ok 1 one' 'ok 2 two # skip /dev/kvm is not usable' 'rig: finished'
    contains "$output" "not ok 2 a test was skipped for want of KVM"
    run -1 tally 'ok 1 one' '/dev/kvm is not usable' 'not ok 2 # SKIP two' 'rig: finished'
    contains "$output" "not ok 2 a test was skipped for want of KVM"
}

@test "a run that is cut short fails" {
    run -1 tally 'ok 1 one'
    contains "$output" "not ok 2 the rig ran to its end"
}
