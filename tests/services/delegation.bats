#!/usr/bin/env bats
# Handing capabilities between real partitions: narrowing and revocation.
# tests/delegation/run has the longer cases.
# shellcheck disable=SC2016 # the guest's shell expands these

load peers

setup_file() {
    make_peers
}

setup() {
    enter_peers
    make_folders
}

@test "a narrowed folder is an ordinary one to its holder, and the delegator judges each use" {
    ln -s ../private W/docs/way-out
    boot A B "${WORK[@]}"
    boot B A
    id=$(at A 'rvm-cap delegate B filesystem=/w/docs/:ro')
    equals "$(at B 'ls /w; cat /w/docs/guide; find /w/docs/deep -type f' | xargs)" "docs guide /w/docs/deep/inner"
    run -1 at B 'cat /w/docs/way-out/plan /w/docs/../private/plan'
    [[ $output != *secret* ]]
    is_refused B 'echo x >/w/docs/new' A "fs.write deny capability missing_right"
    contains "$(at B 'rvm-cap list')" "$id  filesystem=/w/docs:ro  from A"
    equals "$(at A 'rvm-cap list --json' | jq -r '.capabilities[] | select(.to) | "\(.capability_id) \(.source_id)"')" "$id g2"

    quit B
    eventually has_ended A "$id" holder_gone
    quit A
    equals "$(receipts A.ev 'select(.resource == "/w/docs/guide") | "\(.capability_id) \(.holder.partition) \(.holder.artifact)"')" \
        "$id $(identity_of B)"
    equals "$(receipts A.ev "select(.capability_id == \"$id\" and .holder.name == null).tool_name")" capability.delegate
    equals "$(receipts B.ev "select(.capability_id == \"$id\") | .event // .operation" | xargs)" \
        "accept capability_accepted capability_used capability_ended"
    contains "$(rvm witness show A.ev)" "rvm:lifecycle  capability_derived"
}

@test "nothing is widened, and each of the four checks refuses a hand-over" {
    echo 'permit (principal, action, resource) unless { resource is Peer && resource.capability like "*:rw" };' >ro.cedar
    echo '@approval("ask") permit (principal, action, resource);' >ask.cedar
    make_chain
    is_refused B 'rvm-cap delegate C filesystem=/w' B "capability.delegate deny capability outside_scope"
    is_refused C 'rvm-cap delegate B filesystem=/w/docs/deep:rw' C "capability.delegate deny capability missing_right"
    is_refused B 'rvm-cap delegate C network=a.test:1' B "capability.delegate deny capability not_granted"
    is_refused A 'rvm-cap delegate C filesystem=/w' A "capability.delegate deny capability not_granted"
    run -125 at A 'rvm-cap delegate B inter-agent-messaging=B'
    run -125 at A 'rvm-cap delegate B filesystem=/w/docs/../private'
    run -125 at A 'rvm-cap delegate B filesystem=/w'
    contains "$output" "overlaps a folder that B has"

    hand='rvm-cap delegate B filesystem=/w/private'
    slay A
    boot A B "${WORK[@]}" --policy ro.cedar && is_refused A "$hand" A "capability.delegate deny policy policy_no_permit"
    at A "$hand:ro"
    slay A
    boot A B "${WORK[@]}" --policy ask.cedar && is_refused A "$hand" A "capability.delegate require_approval proof approval_required"
    slay A
    boot A B "${WORK[@]}" --quota actions=0 && is_refused A "$hand" A "capability.delegate rate_limit quota actions_quota"
}

@test "revoking ends all that was derived, files that are open included, and it can be given again" {
    make_chain
    at B 'exec 5>/w/docs/log && echo before >&5'
    at A "rvm-cap revoke $FIRST"
    is_refused B 'echo more >&5' A "fs.write deny capability revoked"
    equals "$(<W/docs/log)" before
    is_refused C 'cat /w/docs/deep/inner' A "fs.read deny proof chain_revoked"
    eventually has_ended C "$SECOND" source_ended
    eventually has_ended B "$FIRST" revoked
    is_refused B 'rvm-cap delegate C filesystem=/w/docs' B "capability.delegate deny capability revoked"
    equals "$(at B 'rvm-cap list' | grep -c filesystem)" 0

    at A 'rvm-cap delegate B filesystem=/w:ro'
    equals "$(at B 'cat /w/docs/guide /w/private/plan' | xargs)" "guide secret"
    run -1 at B 'echo more >&5'
    quit C B A
}

# says STATUS FILE.cedar REQUEST...: how explain ends, for a partition B whose peer is A.
says() {
    run "-$1" rvm explain --name B --grant inter-agent-messaging=A --policy "${@:2}"
}

@test "a suggestion takes no grant from another partition, and no offer that was not made" {
    boot A B --grant filesystem=W:/w
    boot B A
    boot C A
    at A 'rvm-cap send B hello && rvm-cap delegate B filesystem=/w/docs'
    at B 'cat /w/docs/guide; ! echo x >/w/docs/new'
    run -126 at C 'rvm-cap send A hello'
    quit B C A
    rvm policy suggest A.ev --json >A.json
    equals "$(jq -r '.grants[]' A.json | xargs)" "filesystem=$PWD/W:/w:ro inter-agent-messaging=B"
    contains "$(jq -r .policy A.json)" '"/w/docs/guide"'
    contains "$(jq -r '.notes[]' A.json)" "fs.write of /w/docs/new: a peer tried it"
    contains "$(jq -r '.notes[]' A.json)" "message.receive of C: that partition came unasked"

    rvm policy suggest B.ev >B.cedar
    contains "$(<B.cedar)" "is in its issuer's evidence"
    says 0 B.cedar message.receive A
    says 0 B.cedar message.receive A filesystem=/w/docs
    says 1 B.cedar message.receive A filesystem=/w/docs:rw
    says 1 B.cedar "$FIXTURES/talker.rvf" --key "$PUB" message.receive A filesystem=/w/docs
    contains "$output" undeclared_class
}

@test "a peer can hand over no more than the receiver's signed scope" {
    (cd "$FIXTURES" && rvm create "$BATS_TEST_TMPDIR/scoped.rvf" --quiet --root root \
        --cap inter-agent-messaging --cap filesystem=/w/docs -- /bin/busybox)
    boot A B "${WORK[@]}"
    AGENT=scoped.rvf boot B A
    run -126 at A 'rvm-cap delegate B filesystem=/w/docs:rw'
    contains "$output" outside_scope
    run -126 at A 'rvm-cap delegate B filesystem=/w:ro'
    at A 'rvm-cap delegate B filesystem=/w/docs:ro'
}
