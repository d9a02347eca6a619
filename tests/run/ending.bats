#!/usr/bin/env bats
# Every way in which a run ends: its status, its message, and a log that says the same.

load common

setup_file() {
    mkdir -p "$FIXTURES/root/bin"
    cp "$RVM_BUILD/tests/run_misbehave" "$FIXTURES/root/bin/misbehave"
    echo text >"$FIXTURES/root/notes"
    make_agent
    rvm create any.rvf --root root
}

setup() {
    needs_machine
    enter_test
}

program() {
    rvm run "$FIXTURES/any.rvf" --key "$PUB" --evidence ev "$@"
}

# on_kernel NAME: runs the agent on one of the tiny kernels of tests/vmm.
on_kernel() {
    mkdir bin
    cp "$RVM_BUILD"/{rvm,rvm-vmm,rvm-qemu} bin/
    cp "$RVM_BUILD/tests/guests/$1" bin/rvm-micro
    bin/rvm run "$AGENT" --key "$PUB" --evidence ev -- true
}

@test "the agent's own status passes through, even one that rvm also uses" {
    run -137 agent --evidence ev -- sh -c 'exit 137'
    equals "$output" ""
    ended_as ev "exited 137 exited"
}

@test "an agent that dies of a signal gives 128 plus its number" {
    run -138 agent --evidence ev -- sh -c 'kill -USR1 $$'
    ended_as ev "signalled 138 signalled"
}

@test "an entry point that is not there gives 127" {
    run -127 program -- /bin/absent
    contains "$output" "rvm: the entry point /bin/absent"
    ended_as ev "failed 127 entry_not_found"
}

@test "an entry point that cannot be executed gives 126" {
    run -126 program -- /notes
    contains "$output" "rvm: cannot execute the entry point /notes"
    ended_as ev "failed 126 entry_not_executable"
}

@test "--timeout ends a spinning guest with 124" {
    run -124 agent --timeout 300ms --evidence ev -- sh -c 'while :; do :; done'
    contains "$output" "timed out after 0.3s"
    ended_as ev "timeout 124 timeout"
}

@test "--timeout holds while nobody reads the output" {
    mkfifo unread
    exec 7<>unread
    local code=0
    agent --timeout 300ms --evidence ev -- yes >unread 2>err || code=$?
    equals "$code" 124
    ended_as ev "timeout 124 timeout"
}

@test "running out of memory is reported as that" {
    run -137 program --memory 16M -- misbehave hoard
    contains "$output" "ran out of memory: the partition has 16M"
    ended_as ev "oom 137 out_of_memory"
}

@test "the least memory that may be asked for is enough to boot" {
    run -127 agent --memory 4M -- no-such-applet
    contains "$output" "applet not found"
}

@test "a missing system call is named when the run fails" {
    run -1 program -- misbehave kexec 1
    contains "$output" "lacks the system call kexec_load; --guest linux has it"
    ended_as ev "exited 1 missing_call"
}

@test "a missing system call is only recorded when the run succeeds" {
    run -0 program -- misbehave kexec 0
    equals "$output" ""
    equals "$(receipts ev '.missing_calls // empty')" '["kexec_load"]'
}

@test "a person is told what a failed agent declares and was not granted, and a script is not" {
    rvm create b.rvf --quiet --root "$FIXTURES/root" --key-file "${PUB%.pub}.key" \
        --cap filesystem --cap network --cap model --cap clock -- /bin/busybox
    local launch=(rvm run b.rvf --key "$PUB" --grant network=example.test:443 --)
    run -1 on_terminal "${launch[@]}" false
    contains "$output" "was not granted: filesystem, model; 'rvm inspect'"
    run -0 on_terminal "${launch[@]}" true
    [[ $output != *granted* ]]
    run -1 "${launch[@]}" false
    equals "$output" ""
    mkdir w
    run -1 on_terminal rvm run "$AGENT" --key "$PUB" --grant filesystem=w:/w -- false
    [[ $output != *granted* ]]
}

@test "a kernel panic is reported with the end of its log, made inert" {
    run -125 on_kernel describe
    contains "$output" 'rvm: guest kernel: '
    contains "$output" '\x00'
    contains "${lines[-1]}" "kernel panicked"
    run -1 grep '[[:cntrl:]]' <<<"$output"
    ended_as ev "failed 125 panic"
}

@test "a triple fault is reported as that" {
    run -125 on_kernel triple_fault
    equals "${lines[0]}" "rvm: guest kernel: last words"
    contains "${lines[1]}" triple-faulted
    ended_as ev "failed 125 triple_fault"
}

@test "a VMM that is killed is reported, and the log is closed" {
    needs_kvm
    start -- sh -c 'echo ready; read -r'
    kill -KILL "$VMM"
    exits_with 125
    contains "$(<err)" VMM
    ended_as ev "failed 125 host_fault"
}

@test "output that cannot be written fails the run" {
    local code=0
    agent --evidence ev -- echo lost >/dev/full 2>err || code=$?
    equals "$code" 125
    contains "$(<err)" "No space left"
    ended_as ev "failed 125 supervisor_fault"
}

@test "a --json result that cannot be written fails the run, whatever the agent's status" {
    local status code
    for status in 0 3; do
        code=0
        agent --json -- sh -c "exit $status" >/dev/full 2>err || code=$?
        equals "$code" 125
        contains "$(<err)" "cannot write the result"
    done
}

@test "a log that cannot be written stops the agent" {
    mkdir W small
    local cramped=(bwrap --dev-bind / / --size 65536 --tmpfs "$PWD/small")
    "${cramped[@]}" true || skip "bubblewrap cannot make a mount namespace here"
    # shellcheck disable=SC2016 # the guest expands it
    run -125 "${cramped[@]}" rvm run "$AGENT" --key "$PUB" --evidence small/ev \
        --grant filesystem=W:/w:rw -- sh -c 'for i in $(seq 200); do mkdir /w/$i; done'
    contains "$output" "No space left"
    [[ -d W/1 && ! -d W/100 ]]
}

@test "no VM outlives a supervisor that gets SIGKILL" {
    start -- sh -c 'echo ready; while :; do :; done'
    run -1 is_gone "$VMM"
    kill -KILL "$SUPERVISOR"
    exits_with 137
    eventually is_gone "$VMM"
    run -2 rvm witness verify ev --key "$HOST_KEY"
}

@test "SIGINT, SIGTERM, SIGQUIT and SIGHUP reach the agent, which may end as it likes" {
    local signal
    for signal in INT TERM QUIT HUP; do
        rm -rf ev in out
        SIGNALS=--default-signal start -- sh -c "trap 'echo caught; exit 7' $signal; echo ready; while :; do :; done"
        kill "-$signal" "$SUPERVISOR"
        exits_with 7
        contains "$(<out)" caught
        ended_as ev "exited 7 exited"
        is_gone "$VMM"
    done
}

@test "SIGUSR1 and SIGUSR2 reach the agent, and are no request to stop" {
    start -- sh -c 'trap "echo one" USR1; trap "echo two" USR2; echo ready; until read -r; do :; done'
    kill -USR1 "$SUPERVISOR"
    eventually grep -q one out
    sleep 0.3 # beyond which a second request to stop would force the end
    kill -USR2 "$SUPERVISOR"
    eventually grep -q two out
    echo >&7
    exits_with 0
    ended_as ev "exited 0 exited"
}

@test "under nohup, a hang-up is not passed on" {
    SIGNALS=--ignore-signal=HUP start -- sh -c 'echo ready; read -r'
    kill -HUP "$SUPERVISOR"
    echo >&7
    exits_with 0
}

@test "a second signal ends an agent that ignores the first" {
    start -- sh -c 'trap "echo heard" TERM; echo ready; until read -r; do :; done'
    kill -TERM "$SUPERVISOR"
    eventually grep -q heard out
    sleep 0.3 # within which it would be taken for an echo of the first
    kill -TERM "$SUPERVISOR"
    exits_with 143
    contains "$(<err)" "at the second signal"
    ended_as ev "signalled 143 forced"
}

@test "an agent that ignores a signal is ended after the grace" {
    start -- sh -c 'trap "" TERM; echo ready; read -r'
    kill -TERM "$SUPERVISOR"
    exits_with 143
    contains "$(<err)" "did not exit on SIGTERM, so its partition was ended when its grace ran out"
    ended_as ev "signalled 143 forced"
}
