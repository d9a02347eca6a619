#!/usr/bin/env bats
# A disk that is full, that cannot sync, or from which the evidence goes.
# shellcheck disable=SC2016 # inner shells expand these

load common

needs_disk() {
    [[ $(stat -fc %T .) != tmpfs ]] || skip "the scratch folder is on tmpfs, which has no disk to sync"
    use_shim
}

# cramped KIB SCRIPT ARG...: with that much room in the folder `small`, which is copied to `kept`.
cramped() {
    rm -rf kept W/*
    mkdir -p small
    bwrap --dev-bind / / true || skip "bubblewrap cannot make a mount namespace here"
    bwrap --dev-bind / / --size $(($1 * 1024)) --tmpfs "$PWD/small" \
        bash -c "($2); status=\$?; cp -a small kept; exit \$status" bash "${@:3}"
}

@test "wherever the disk fills, the run says so, and nothing has happened without its receipt" {
    local stops=()
    for kib in 4 16 48 96; do
        run -125 cramped "$kib" 'rvm run "$@"' "$AGENT" --key "$PUB" --evidence small/ev "${WORK[@]}" \
            -- sh -c 'for i in $(seq 200); do mkdir $i; done'
        contains "$output" "No space left"
        has_receipt_for_each_effect kept/ev
        stops+=("$(find W -mindepth 1 | wc -l)")
    done
    ((stops[0] == 0 && stops[-1] > 0))
}

@test "a detached run whose disk is filled by others stops, with its log open but intact" {
    run -0 cramped 256 '
        cp -p "$RVM_HOME/host.key" small/
        export RVM_HOME=$PWD/small
        rvm run -d --name p --evidence small/ev "$@" >/dev/null
        cat /dev/zero >small/ballast
        touch W/go
        rvm wait p
        rm W/go small/ballast' "$AGENT" --key "$PUB" "${WORK[@]}" \
        -- sh -c 'until [ -e go ]; do sleep 0.01; done; for i in $(seq 200); do mkdir $i; done'
    equals "${lines[-1]}" 125
    has_receipt_for_each_effect kept/ev
    run -2 rvm witness verify kept/ev --key "$HOST_KEY"
}

@test "a state that finds no room keeps its last commit, and the run says that it lost the rest" {
    run -0 cramped 512 '
        cp -p "$RVM_HOME/host.key" small/
        export RVM_HOME=$PWD/small
        rvm run "$@" -- sh -c "echo first >/state/s/note"
        rvm run "$@" --evidence ev -- sh -c "echo second >/state/s/note; head -c 1000000 /dev/urandom >/state/s/large"
        rvm run "$@" -- cat /state/s/note' "$AGENT" --key "$PUB" --grant persistent-state=s
    contains "$output" "No space left"
    equals "${lines[-1]}" first
    ended_as ev "failed 125 state_lost"
}

@test "a run whose evidence folder is removed fails, and is not told to free space" {
    start -- sh -c 'echo ready; read -r'
    rm -r ev
    echo >&7
    exits_with 125
    contains "$(<err)" "the folder has been removed"
    [[ $(<err) != *space* ]]
}

@test "under --sync every, nothing happens once a receipt cannot be synced" {
    needs_disk
    start "${WORK[@]}" --sync every -- sh -c 'mkdir before; echo ready; read -r; mkdir after'
    fault unsynced receipts.jsonl
    echo >&7
    exits_with 125
    contains "$(<err)" "cannot sync receipts.jsonl: Input/output error"
    equals "$(ls W)" before
    has_receipt_for_each_effect ev
    [[ ! -e ev/checkpoint ]]
}

@test "no host command starts on a receipt that cannot be synced" {
    needs_disk
    start "${WORK[@]}" --grant process=touch -- sh -c 'echo ready; read -r; rvm-cap exec touch after'
    fault unsynced receipts.jsonl
    echo >&7
    exits_with 125
    contains "$(<err)" "cannot sync"
    equals "$(ls W)" ""
}

@test "a sync that fails in the background stops the agent at its next request" {
    needs_disk
    start "${WORK[@]}" -- sh -c 'echo ready; read -r; for i in $(seq 500); do mkdir $i; sleep 0.01; done'
    fault unsynced receipts.jsonl
    echo >&7
    exits_with 125
    contains "$(<err)" "cannot sync"
    [[ ! -e W/500 && ! -e ev/checkpoint ]]
    has_receipt_for_each_effect ev
}

@test "a state's commit that cannot be synced is not acknowledged" {
    needs_disk
    local keeper=(--grant persistent-state=s --workdir /state/s)
    agent "${keeper[@]}" -- sh -c 'echo first >note'
    fault unsynced s.next
    run -125 agent "${keeper[@]}" --evidence ev -- sh -c 'echo second >note; sync note || echo unsaved'
    contains "$output" unsaved
    ended_as ev "failed 125 state_lost"
    rm faults/unsynced
    equals "$(agent "${keeper[@]}" -- cat note)" first
}
