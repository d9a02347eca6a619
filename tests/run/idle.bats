#!/usr/bin/env bats
# A partition whose agent waits costs the host no CPU, and still hears what it waits for.

load common

setup_file() {
    mkdir -p "$FIXTURES/root/bin"
    cp "$RVM_BUILD/tests/run_misbehave" "$FIXTURES/root/bin/misbehave"
    make_agent
}

setup() {
    needs_machine
    enter_test
}

# Of each thread: its state, and how often it has left the CPU.
activity() {
    grep -h '^State:\|ctxt_switches:' /proc/{"$SUPERVISOR","$VMM"}/task/*/status
}

# A thread that is asleep at both looks, and has not left the CPU in between, has not run.
is_still() {
    local before
    before=$(activity)
    sleep 0.5
    [[ $before == *sleeping* && $before != *running* && $(activity) == "$before" ]]
}

@test "a spinning agent is not taken for an idle one" {
    start -- sh -c 'echo ready; while :; do :; done'
    run ! is_still
}

@test "an agent that waits for input uses no CPU" {
    start -- sh -c 'echo ready; read -r'
    eventually is_still
    echo >&7
    exits_with 0
}

@test "a sleeping agent uses no CPU, and hears a signal though the last task to run has exited" {
    start -- sh -c '(sleep 0.1; echo ready) & exec sleep 1000'
    eventually is_still
    kill -TERM "$SUPERVISOR"
    exits_with 143
    ended_as ev "signalled 143 signalled"
}

@test "a timer on CPU time rests while the agent does, and fires afterwards" {
    start --timeout 5m -- env misbehave profile
    eventually is_still
    echo >&7
    exits_with $((128 + $(kill -l PROF)))
}

@test "after the launch, every thread may use the cores that its operator could" {
    start -- sh -c 'echo ready; read -r'
    equals "$(grep -h ^Cpus_allowed: /proc/{"$SUPERVISOR","$VMM"}/task/*/status | sort -u)" \
        "$(grep ^Cpus_allowed: /proc/self/status)"
}
