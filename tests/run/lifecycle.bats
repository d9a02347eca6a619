#!/usr/bin/env bats
# Partitions in the background, and the verbs that manage them.
# shellcheck disable=SC2016 # the guest's shell expands these
# shellcheck disable=SC2030,SC2031 # each test sets its own SUPERVISOR

load common
load detached

setup_file() {
    make_agent
}

setup() {
    needs_machine
    enter_test
}

@test "a detached partition is listed, stores its output, and leaves only evidence after rm" {
    mkdir w
    # The substitution would wait for a supervisor that kept any of its caller's descriptors.
    id=$(rvm run "$AGENT" --key <(cat "$PUB") -d --name a --evidence ev --grant filesystem=w:/w -- sh -c '
        echo one; echo two >&2; ls /w; touch /w/x 2>/dev/null; echo ready
        trap "echo last; exit 3" TERM; echo trapped; while sleep 0.05; do :; done' 5>&1)
    rvm logs -f a >followed 2>/dev/null 3>&- &
    follower=$!
    eventually grep -q trapped followed
    rvm ps --json | jq -e --arg id "$id" '.partitions[0] | .partition == $id and .state == "running" and
        .memory_bytes > 1e6 and .cpu_ms > 0 and .decisions.allow == 1 and .decisions.deny > 0'
    contains "$(rvm ps)" "${id:0:12}  a  "
    run -2 rvm witness verify ev --key "$HOST_KEY" --json
    equals "$(jq -r '.logs[0].status' <<<"$output")" running
    run -2 rvm rm a

    equals "$(rvm terminate "${id:0:6}")" "${id:0:6}"
    ended_as ev "exited 3 exited"
    wait "$follower"
    equals "$(xargs <followed)" "one ready trapped last"
    rvm witness verify ev --key "$HOST_KEY" --stdout followed
    equals "$(rvm logs a --tail 2 2>&1 | xargs)" "trapped last"
    contains "$(rvm logs "$id" 2>&1 >/dev/null)" $'two\nrvm: refused fs.write of /w/x'
    equals "$(rvm wait a) $(rvm ps -q)" "3 "
    contains "$(rvm ps -a)" "exited(3)"
    refuses "rvm rm a" -- agent -d --name a -- true

    rvm rm a
    equals "$(ls "$RVM_HOME/run")" ""
    ended_as ev "exited 3 exited"
    run -11 rvm wait a
    rvm rm --ignore a
}

@test "-d reports a refused launch itself, and neither that, --rm nor a plain run leaves anything" {
    refuses "filesystem" -- agent -d --name a --grant filesystem=absent:/w -- true
    run -125 agent -d --events -- true
    refuses "--log-size" -- agent -d --log-size 1k -- true
    run -125 --separate-stderr agent -d --json --identity "$(printf %064d 0)" -- true
    equals "$(jq -r .status <<<"$output")" refused
    agent -- true
    agent -d --rm --json --name a --evidence ev -- true <&- | jq -e '.status == "running" and .evidence'
    eventually is_run_folder_empty
    ended_as ev "exited 0 exited"
}

@test "each transition is a receipt, an illegal one too, and a suspended agent does nothing" {
    detach a 'echo ready; while :; do echo $((++n)); done'
    run -10 rvm resume a
    contains "$output" "cannot resume a: it is running"
    rvm suspend a
    run -10 rvm suspend a
    equals "$(state_of a)" suspended
    equals "$(sed -n 's/^State:.\(.\).*/\1/p' /proc/"$VMM"/task/*/status | sort -u)" T
    last=$(rvm logs a --tail 1 2>/dev/null)
    rvm resume a
    eventually has_counted_past a "$last"
    rvm suspend a
    rvm terminate a
    ended_as a.ev "signalled 143 forced"
    equals "$(receipts a.ev '[.event // empty, .request // empty] | join(":")' | xargs)" \
        "illegal_transition:resume suspending suspended illegal_transition:suspend resumed suspending suspended stopping"
    run -11 rvm resume a
}

has_counted_past() {
    [[ $(rvm logs "$1" --tail 1 2>/dev/null) != "$2" ]]
}

@test "an agent that ignores SIGTERM is ended after its grace, and a foreground run is managed too" {
    start --name a -- sh -c 'trap "" TERM; echo ready; read -r'
    run -11 rvm logs a
    rvm terminate a -t 50ms --json | jq -e '.partitions[0] | .exit_code == 143 and .reason == "forced"'
    is_gone "$VMM"
    exits_with 143
    is_run_folder_empty
}

# smol-machines/smolvm#1193
@test "neither an interrupt nor SIGKILL leaves a VM running and unlisted" {
    for signal in INT KILL; do
        mkdir "$signal" && cd "$signal"
        SIGNALS=--default-signal start -- sh -c 'echo ready; exec sleep 300'
        equals "$(rvm ps -q | wc -l)" 1
        kill "-$signal" "$SUPERVISOR"
        exits_with $((128 + $(kill -l "$signal")))
        eventually is_gone "$VMM"
        equals "$(rvm ps -q)" ""
    done
    ended_as ev "interrupted 125 supervisor_died"
    contains "$(rvm ps -a)" interrupted
}

# boxlite-ai/boxlite#1240
@test "rm -f ends the VM itself, even under a supervisor that is stopped, and stores no process id" {
    detach a 'echo ready; exec sleep 300'
    run ! grep -w -e "$SUPERVISOR" -e "$VMM" <(jq -r '.[] | numbers' "$RVM_HOME"/run/*.record)
    rvm rm -f a
    is_gone "$VMM"
    ended_as a.ev "signalled 137 forced"

    detach b 'echo ready; exec sleep 300'
    rvm suspend b
    kill -STOP "$SUPERVISOR"
    rvm ps >listed 3>&- &
    wait $!
    contains "$(<listed)" unresponsive
    rvm rm -f b
    eventually is_gone "$VMM"
    ended_as b.ev "interrupted 125 supervisor_died"
    is_run_folder_empty
}

@test "rm -f ends a stopped supervisor whose socket has no room for another caller" {
    detach a 'echo ready; exec sleep 300'
    kill -STOP "$SUPERVISOR"
    # As a collector of metrics does to it within the hour.
    env -C "$RVM_HOME/run" perl -MSocket -e 'do { socket(S, AF_UNIX, SOCK_SEQPACKET | Socket::SOCK_NONBLOCK, 0) }
        while connect(S, pack_sockaddr_un("a.name")); exit !$!{EAGAIN}'
    rvm rm -f a || { kill -KILL "$SUPERVISOR" && false; }
    ended_as a.ev "interrupted 125 supervisor_died"
}

@test "terminate does not wait for a reader that takes no result" {
    mkfifo out
    mkdir w
    exec 7<>out
    rvm run "$AGENT" --key "$PUB" --name a --evidence ev --json --grant filesystem=w:/w:rw -- \
        sh -c 'head -c 100000 /dev/zero; touch /w/ready; exec sleep 300' >out 3>&- 7>&- &
    SUPERVISOR=$!
    eventually test -e w/ready
    VMM=$(children_named rvm-vmm)
    timeout 60 rvm terminate a -t 0
    is_gone "$VMM"
    run ! is_gone "$SUPERVISOR"
    head -n 1 <&7 | jq -e '.exit_code == 137'
    exits_with 137
}

@test "the verbs that only read work where the state folder is read-only" {
    unshare --map-root-user --mount true || skip "cannot make a mount namespace"
    detach a 'echo ready; exec sleep 300'
    equals "$(unshare --map-root-user --mount sh -ec 'mount --bind -o ro "$RVM_HOME" "$RVM_HOME"
        rvm logs a; rvm ps --json | jq -r ".partitions[].state"' | xargs)" "ready running"
}

@test "several commands at once close a dead supervisor's log once, and never one that was altered" {
    detach a 'echo ready; exec sleep 300'
    kill -KILL "$SUPERVISOR"
    eventually is_gone "$SUPERVISOR"
    printf '{"payload":{"torn' >>a.ev/receipts.jsonl
    cp a.ev/receipts.jsonl left
    flip_byte a.ev/receipts.jsonl 30
    contains "$(rvm ps 2>&1)" "cannot be closed"
    run ! rvm rm a
    [[ ! -e a.ev/checkpoint ]]
    cp left a.ev/receipts.jsonl

    equals "$({ for _ in 1 2 3 4; do rvm wait a 2>&1 & done; wait; } | xargs)" "125 125 125 125"
    ended_as a.ev "interrupted 125 supervisor_died"
    equals "$(receipts a.ev '.torn_bytes // empty')" 17
    equals "$(rvm logs a)" ready
    contains "$(rvm witness verify a.ev --key "$HOST_KEY" 2>&1)" "closed after its supervisor died"
    run -2 rvm witness verify a.ev --key "$HOST_KEY" --stdout <(echo ready)
}

@test "a verb goes on past a failure, and manages more partitions than it has descriptors for" {
    for _ in {1..17}; do
        agent -d --memory 16M -- sleep 300
    done >ids
    # Of 17 ids, two begin with the same digit.
    run -2 rvm suspend "$(cut -c1 ids | sort | uniq -d | head -n 1)"
    contains "$output" "give more of it"
    run -11 rvm suspend absent "$(head -n 1 ids)"
    equals "$(rvm ps --json | jq -r '.partitions[0].state')" suspended
    equals "$(ulimit -n 36 && rvm rm -fa | sort)" "$(sort ids)"
    is_run_folder_empty
}

@test "stored output is bounded, and the latest of it is whole" {
    agent -d --name a --log-size 64k -- seq 50000
    equals "$(rvm wait a)" 0
    (($(cat "$RVM_HOME"/run/*.output/* | wc -c) <= 65536))
    rvm logs a >kept 2>said
    contains "$(<said)" "earlier output has been dropped"
    (($(wc -c <kept) > 16384))
    seq 50000 | tail -c "$(wc -c <kept)" | cmp - kept
    rvm logs a --json 2>/dev/null | jq -j '.data | @base64d' | cmp - kept
}

@test "a publisher's text cannot forge a line of ps or of the metrics" {
    make_forger
    AGENT=forger.rvf detach a 'echo ready; exec sleep 300'
    equals "$(rvm ps | wc -l)" 2
    contains "$(rvm ps)" 'x"} 1\x0aforged\x1b[2J'
    run ! grep '^forged' <(rvm metrics)
    contains "$(rvm metrics)" 'rvm_partitions{state="running"} 1'
}

@test "the run folder is its owner's alone, and a plain run does without it" {
    agent -- true
    equals "$(stat -c %a "$RVM_HOME/run")" 700
    chmod 755 "$RVM_HOME/run"
    refuses "not private" -- agent -d -- true
    run -12 rvm ps
    run -0 agent -- echo ran
    contains "$output" $'mode 0700\nran'
}
