#!/usr/bin/env bats
# ./dev's own checks must be able to fail.

load ../harness

setup() {
    enter_scratch
}

tally() {
    awk -f "$RVM_SOURCE/scripts/tally.awk"
}

# includes FILE HEADER
includes() {
    mkdir -p "${1%/*}"
    echo "#include \"$2\"" >"$1"
    awk -f "$RVM_SOURCE/scripts/includes.awk" "$1"
}

@test "each case counts once, and a skip is listed with its reason" {
    run -1 tally <<'END'
Suite: unit
[ RUN      ] good
[       OK ] good
[ RUN      ] idle
no data here
[  SKIPPED ] idle
[ RUN      ] bad
[  FAILED  ] bad
[  SKIPPED ] idle
[  FAILED  ] bad
Test Failed.
Suite: commands
ok 1 works
ok 2 waits # skip no KVM
not ok 3 breaks
Test Failed.
END
    contains "$output" "skipped: unit: idle: no data here"
    contains "$output" "skipped: commands: waits: no KVM"
    equals "${lines[-1]}" "2 passed, 2 failed, 2 skipped"
}

@test "a suite that fails outside its cases counts as a failure" {
    run -1 tally <<<$'Suite: leaky\nok 1 works\nTest Failed.'
    equals "${lines[-1]}" "1 passed, 1 failed, 0 skipped"
}

@test "running no test is not a pass" {
    run -1 tally </dev/null
}

@test "includes point down the list of folders, or at the guest's interface" {
    includes policy/a.c support/base.h
    includes support/a.c guest/abi/channel.h
    run -1 includes policy/a.c broker/broker.h
    equals "$output" "policy/a.c:1: policy/ may not include from broker/"
    run -1 includes support/a.c ../cli/cli.h
}

@test "a benchmark's target can be missed, and a figure that was not measured meets none" {
    source "$RVM_SOURCE/bench/verdict.bash"
    equals "$(verdict start 9 10 ms)" "start: 9.00 ms; the target is at most 10: met"
    contains "$(verdict start 10.01 10 ms)" MISSED
    contains "$(verdict start 2e-05 1 ms)" ": met"
    equals "$(verdict_at_least rate 9 10 MB/s)" "rate: 9.00 MB/s; the target is at least 10: MISSED"
    contains "$(verdict_at_least rate 10 9 MB/s)" ": met"
    for figure in "" null -3 nan inf; do
        run -1 verdict start "$figure" 10 ms
        run -1 verdict_at_least rate "$figure" 10 MB/s
    done
}
