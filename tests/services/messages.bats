#!/usr/bin/env bats
# Names, and messages between real partitions.
# shellcheck disable=SC2016 # the guest's shell expands these

load peers

setup_file() {
    make_peers
}

setup() {
    enter_peers
}

@test "a message arrives whole, and the two receipts name each other and share a digest" {
    RVM_HOME=$PWD/$(printf 'long%.0s' {1..40})
    mv home "$RVM_HOME"
    boot A B
    AGENT=$FIXTURES/talker.rvf boot B A
    run -1 at B 'rvm-cap receive --wait 10ms'
    tell B 'rvm-cap receive --wait forever'
    at A 'rvm-cap send B "the plan"'
    equals "$(hear B)" "the plan"

    at A 'rvm-cap send B "a \"b\"" && printf "\377\0" | rvm-cap send B && rvm-cap send B unread'
    equals "$(at B 'rvm-cap receive --json' | jq -r '"\(.from) \(.partition) \(.artifact) \(.text)"')" \
        "A $(identity_of A) a \"b\""
    equals "$(at B 'rvm-cap receive --json' | jq -r .base64)" /wA=
    quit A B

    equals "$(receipts A.ev 'select(.seq == 1).peer | "\(.partition) \(.artifact)"')" "$(identity_of B)"
    equals "$(receipts B.ev 'select(.seq == 1).peer | "\(.partition) \(.artifact)"')" "$(identity_of A)"
    equals "$(receipts A.ev 'select(.message).message')" "$(receipts B.ev 'select(.message).message')"
    read -r salt digest < <(receipts B.ev 'select(.seq == 1).message | "\(.salt) \(.sha256)"')
    equals "$({ busybox xxd -r -p <<<"$salt" && printf "the plan"; } | sha256sum)" "$digest  -"
    equals "$(receipts B.ev 'select(.type == "rvm:outcome").read' | xargs)" "true true true false"
    run -1 grep "the plan" A.ev/receipts.jsonl B.ev/receipts.jsonl
    equals "$(ls -A "$RVM_HOME/run")" ""
}

write_policies() {
    echo 'permit (principal, action, resource) unless { resource is Peer && resource.name == "X" };' >not-x.cedar
    echo '@approval("ask") permit (principal, action, resource);' >ask.cedar
}

@test "each of the sender's four checks refuses a message" {
    write_policies
    boot X A
    boot A "" && is_refused A 'rvm-cap send X hi' A "message.send deny capability not_granted"
    running=$(<refusal)
    run -126 at A 'rvm-cap send Y hi'
    equals "${output/Y/X}" "$running"
    slay A
    boot A X --policy not-x.cedar && is_refused A 'rvm-cap send X hi' A "message.send deny policy policy_no_permit"
    slay A
    boot A X --quota actions=0 && is_refused A 'rvm-cap send X hi' A "message.send rate_limit quota actions_quota"
    slay A
    boot A X --policy ask.cedar --approval-wait 5m
    tell A 'rvm-cap send X approved'
    eventually grep -q approval_code A.ev/receipts.jsonl
    equals "$(last_decision A)" "message.send require_approval proof approval_required"
    equals "$(last_decision X)" ""
    rvm allow-once "$(receipts A.ev 'select(.held).approval_code')" --yes
    hear A
    equals "$(at X 'rvm-cap receive')" approved
}

@test "each of the receiver's four checks refuses a message, and spends none of its refusals" {
    write_policies
    boot X B
    boot B "" --quota refusals=0 && is_refused X 'rvm-cap send B hi' B "message.receive deny capability not_granted"
    equals "$(last_decision X)" "message.send deny capability peer_not_granted"
    equals "$(receipts X.ev 'select(.peer)')" ""
    quit B
    boot B X --policy not-x.cedar && is_refused X 'rvm-cap send B hi' B "message.receive deny policy policy_no_permit"
    equals "$(receipts X.ev .error | tail -n 1)" EACCES
    run -1 at B 'rvm-cap receive'
    slay B
    boot B X --policy ask.cedar && is_refused X 'rvm-cap send B hi' B "message.receive require_approval proof approval_required"
    slay B
    boot B X --quota actions=0 && is_refused X 'rvm-cap send B hi' B "message.receive rate_limit quota actions_quota"
}

@test "a peer that is not running, too large a message and a full inbox are each said plainly" {
    boot A B
    run -125 at A 'rvm-cap send B hi'
    contains "$output" "B is not running"
    boot B "A C"
    run -125 at A 'head -c 65537 /dev/zero | rvm-cap send B'
    contains "$output" "at most 65536 bytes"
    run -125 at A 'head -c 65536 /dev/zero >/tmp/m; (for i in $(seq 17); do rvm-cap send B </tmp/m || exit; done)'
    contains "$output" "inbox of B is full"
    equals "$(receipts A.ev 'select(.peer_seq)' | wc -l)" 16
    boot C B
    at C 'rvm-cap send B room'
    equals "$(at B 'rvm-cap receive | wc -c')" 65536
    at A 'rvm-cap send B again'
}

@test "a name is one live partition's, and is free again when its supervisor is killed" {
    boot A B
    refuses "named A is running" -- agent --name A -- true
    refuses "add --name" -- agent --grant inter-agent-messaging=A -- true
    refuses "own name" -- agent --name B --grant inter-agent-messaging=B -- true
    rvm revoke "$(receipts A.ev 'select(.seq == 0).partition')" --list | grep -q '^g1 *inter-agent-messaging=B$'
    slay A
    run -11 rvm revoke A g1
    contains "$output" "not running"
    agent --name A -- true
    equals "$(rvm rm --all --json | jq -r '.partitions[].status')" interrupted
    equals "$(ls -A home/run)" ""

    chmod 750 home/run
    refuses "is not private" -- agent --name A -- true
}

@test "a stopped peer holds up neither other messages nor the end of the sender" {
    boot A "B C"
    boot B A
    boot C A
    kill -STOP "${PID[B]}"
    at A 'rvm-cap send B late >/dev/null 2>&1 &'
    tell A 'for i in 1 2 3 4 5; do rvm-cap send C a$i; done'
    tell C 'for i in 1 2 3 4 5; do rvm-cap send A c$i; done'
    hear A
    hear C
    equals "$(at C 'while rvm-cap receive; do :; done')" a1a2a3a4a5
    quit A
    kill -CONT "${PID[B]}"
    run -1 at B 'rvm-cap receive'
    equals "$(last_decision B)" ""
}

@test "revoking a messaging grant stops both directions, and what is already waiting" {
    boot A B
    boot B A
    at A 'rvm-cap send B waiting'
    rvm revoke B inter-agent-messaging=A
    run -1 at B 'rvm-cap receive'
    is_refused A 'rvm-cap send B hi' B "message.receive deny capability revoked"
    is_refused B 'rvm-cap send A hi' B "message.send deny capability revoked"
}

@test "no granted folder shows the control sockets" {
    boot A "" --grant "filesystem=$PWD:/w:rw"
    is_refused A 'ls /w/home/run' A "fs.read deny capability reserved"
    refuses "within rvm's own state" -- agent --grant filesystem=home/run:/run -- true
}
