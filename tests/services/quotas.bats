#!/usr/bin/env bats
# The quotas that end a run.

load ../run/common

setup_file() {
    make_agent
}

setup() {
    needs_machine
    enter_test
    mkdir W
    touch W/file W/.env
}

@test "cpu-seconds ends a spinning guest" {
    run -125 agent --quota cpu-seconds=1 --evidence ev -- sh -c 'while :; do :; done'
    contains "$output" "--quota cpu-seconds=N"
    ended_as ev "quota 125 cpu_seconds"
}

@test "cpu-seconds does not count waiting" {
    agent --quota cpu-seconds=2 -- sleep 2.5
}

@test "evidence-bytes ends a flood, of allows or of refusals, near its limit" {
    for name in file .env; do
        run -125 agent --grant filesystem=W:/w --quota evidence-bytes=32k --evidence "ev$name" \
            -- sh -c "while :; do true </w/$name; done 2>/dev/null"
        ended_as "ev$name" "quota 125 evidence_bytes"
        size=$(stat -c %s "ev$name/receipts.jsonl")
        ((size > 32768 && size < 32768 + 4096))
    done
}
