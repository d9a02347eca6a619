#!/usr/bin/env bats
# rvm run --events, from a real guest.
# shellcheck disable=SC2016 # the guest's shell expands these

load ../run/common

setup_file() {
    make_agent
}

setup() {
    needs_machine
    enter_test
    mkdir W
    echo "buy milk" >W/notes.txt
}

# ends_as "STATUS CODE": out is one start, then chunks and decisions, then one final, with no gap.
ends_as() {
    equals "$(jq -rs '[(map(.seq) == [range(length)]), all(.stream_version == 1), .[0].event,
        (.[1:-1] | all(.event == "chunk" or .event == "decision")),
        (.[-1] | .event, .status, .exit_code)] | join(" ")' out)" "true true start true final $1"
}

# bytes_of STREAM
bytes_of() {
    jq -r --arg stream "$1" 'select(.stream == $stream) | .data' out | base64 -d
}

# stall OPTION... -- APPLET ARG...: starts a run whose events wait in a pipe, on descriptor 8.
stall() {
    mkfifo pipe
    rvm run "$AGENT" --key "$PUB" --evidence ev --events "$@" </dev/null >pipe 2>err 3>&- &
    SUPERVISOR=$!
    exec 8<pipe
}

@test "output and decisions come as numbered events, and the decisions are the receipts'" {
    head -c 50000 /dev/urandom >W/blob
    echo 'permit (principal, action, resource); @approval("ask") permit (principal, action == Action::"fs.delete", resource);' >p.cedar
    run -3 eval 'agent --events --evidence ev --grant filesystem=W:/w:rw --policy p.cedar -- \
        sh -c "cat /w/blob; rm /w/notes.txt; exit 3" >out'
    ends_as "exited 3"
    bytes_of stdout | cmp - W/blob
    contains "$(bytes_of stderr)" "Permission denied"
    equals "$(jq -s 'map(.data | length) | max' out)" 8192
    local members='.tool_name, .resource, .decision, .check, .reason, .rule, .approval_code'
    equals "$(jq -c "select(.event == \"decision\") | [.receipt, $members]" out)" \
        "$(receipts ev "select(.type == \"rvm:decision\") | [.seq, $members]")"
    [[ $(jq -r '.approval_code // empty' out) ]]
    equals "$(jq -c 'select(.event == "final") | [.evidence, has("stdout")]' out)" "[\"$(realpath ev)\",false]"
    rvm witness verify ev --key "$HOST_KEY" --stdout W/blob
}

@test "a guest's bytes that are not text are refused like any others, and the stream is whole" {
    rvm create exec.rvf --quiet --key-file "$FIXTURES/rvforge-publisher.key" --root "$FIXTURES/root" \
        --cap process -- /bin/busybox
    AGENT=exec.rvf agent --events --grant process=true -- sh -c \
        'bad=$(printf "a\377"); rvm-cap exec "--env=$bad=1" true; rvm-cap exec "$bad"; exit 0' >out </dev/null
    ends_as "exited 0"
    equals "$(jq -r '.decision // empty' out | xargs)" "deny deny"
}

@test "a refused launch and a mistaken option have a start and a final too" {
    run -125 eval 'agent --events --grant model=undeclared -- true >out'
    ends_as "refused 125"
    run -125 eval 'agent --events --memory lots -- true >out'
    ends_as "refused 125"
}

@test "--json and --events exclude each other, but a flag wins over a config" {
    run -125 agent --events --json -- true
    contains "$output" "give one"
    echo '{"json": true}' >config.json
    agent --config config.json --events -- true >out
    ends_as "exited 0"
}

@test "a timeout ends a run whose reader has stalled, and the reader then misses nothing" {
    stall --timeout 500ms -- yes
    eventually test -e ev/checkpoint
    cat <&8 >out
    exits_with 124
    ends_as "timeout 124"
    local sent
    sent=$(receipts ev 'select(.type == "rvm:exit") | .stdout_bytes')
    equals "$(bytes_of stdout | wc -c)" "$sent"
    ((sent < 1000000))
}

@test "a stalled reader holds back decisions too, and signals still end the run" {
    stall --grant filesystem=W:/w -- sh -c 'while :; do : </w/notes.txt; done'
    local before=0 after=1
    eventually grep -qs rvm:outcome ev/receipts.jsonl
    while ((before != after && after < 8000)); do
        before=$after
        sleep 0.3
        after=$(wc -l <ev/receipts.jsonl)
    done
    ((after < 8000))
    kill -TERM "$SUPERVISOR"
    sleep 0.3
    [[ -e ev/checkpoint ]] || kill -TERM "$SUPERVISOR"
    eventually test -e ev/checkpoint
    cat <&8 >out
    exits_with 143
    ends_as "signalled 143"
}

@test "a reader that comes back gets everything, in order" {
    stall -- seq 200000
    eventually test -e ev/receipts.jsonl
    sleep 0.3
    cat <&8 >out
    exits_with 0
    ends_as "exited 0"
    bytes_of stdout | cmp - <(seq 200000)
}

@test "a reader that never comes back cannot keep rvm past its timeout" {
    stall --timeout 300ms -- sh -c 'yes & yes'
    exits_with 124
    ended_as ev "timeout 124 timeout"
}

@test "a reader that leaves is a closed pipe to the agent" {
    stall -- yes
    exec 8<&-
    exits_with 141
    ended_as ev "signalled 141 signalled"
}

@test "events that cannot be written fail the run" {
    run -125 eval 'agent --events -- echo hello >/dev/full'
    contains "$output" "cannot write the events"
}
