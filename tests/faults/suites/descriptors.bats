#!/usr/bin/env bats
# Every limit on descriptors, from the least with which rvm starts to the first that is enough.
# shellcheck disable=SC2016 # the guest expands these

load ../common

# starve LIMIT ARG...: that command of rvm succeeds, or fails and says why. Sets STATUS.
starve() {
    STATUS=0
    prlimit --nofile="$1" rvm "${@:2}" </dev/null >said 2>&1 3>&- 4>&- || STATUS=$?
    echo "limit $1: status $STATUS: $(<said)"
    ((STATUS == 0)) || { ((STATUS < 128)) && grep -q 'Too many open files\|ulimit -n' said; }
}

# sweep SCRIPT OPTION...: a log in which anything happened is closed as well.
sweep() {
    for limit in {4..100}; do
        rm -rf ev W/*
        starve "$limit" run "$AGENT" --key "$PUB" --evidence ev --timeout 1m "${WORK[@]}" "${@:2}" \
            -- sh -ec "$1" || return
        has_receipt_for_each_effect ev || return
        [[ -z $(ls W) ]] || rvm witness verify ev --key "$HOST_KEY" >/dev/null || return
        ((STATUS != 0)) || return 0
    done
    false
}

@test "a run with files and a host command" {
    sweep 'mkdir a; echo >a/b; exec 4<a/b 5<a/b; rvm-cap exec true' --grant process=true
}

@test "a run with a state, which a failure leaves as it was" {
    agent --grant persistent-state=s -- sh -c 'echo first >/state/s/note'
    sweep 'read -r word </state/s/note; [ "$word" = first ]; touch /state/s/more; mkdir a' \
        --grant persistent-state=s
}

@test "a fork and a restore" {
    needs_kvm
    start --name p --backend kvm -- sh -c 'trap "exit 0" CONT; echo ready; sleep 1000 & wait'
    rvm suspend p
    rvm checkpoint p -o saved
    for verb in "fork p" "restore saved"; do
        for limit in {4..100}; do
            # shellcheck disable=SC2086 # the verb and its operand
            starve "$limit" $verb --backend kvm --timeout 1m
            ((STATUS != 0)) || break
        done
        equals "$STATUS" 0
    done
}
