#!/usr/bin/env bats
# Handing capabilities between real partitions: narrowing, expiry and revocation.

load peers

setup_file() {
    make_peers
}

setup() {
    enter_peers
    mkdir -p W/docs/deep W/private
    echo guide >W/docs/guide
    echo inner >W/docs/deep/inner
    echo secret >W/private/plan
    WORK=(--grant filesystem=W:/w:rw)
}

# A has /w. B holds /w/docs as FIRST, and C holds /w/docs/deep as SECOND.
make_chain() {
    boot A B "${WORK[@]}"
    boot B "A C" "$@"
    boot C B
    FIRST=$(at A 'rvm-cap delegate B filesystem=/w/docs')
    SECOND=$(at B 'rvm-cap delegate C filesystem=/w/docs/deep:ro')
    equals "$(at C 'cat /w/docs/deep/inner')" inner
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

@test "a holder writes where it may, and loses a file that the delegator moves out" {
    boot A B "${WORK[@]}"
    boot B A
    at A 'rvm-cap delegate B filesystem=/w/docs'
    at B 'echo note >/w/docs/n && mv /w/docs/n /w/docs/deep/n && cd /w/docs/deep'
    equals "$(<W/docs/deep/n)" note
    at A 'mv /w/docs/deep /w/private/ && touch /w/private/deep/later'
    run -1 at B 'stat later'

    ln -s private W/link
    at A 'rvm-cap delegate B filesystem=/w/link'
    run -1 at B 'cat /w/link/plan'
    contains "$output" "Not a directory"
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

@test "the receiver needs a grant for the sender, and a container that declares the class" {
    boot A "B C" "${WORK[@]}"
    boot B ""
    AGENT=$FIXTURES/talker.rvf boot C A
    is_refused A 'rvm-cap delegate B filesystem=/w' A "capability.delegate deny capability peer_not_granted"
    is_refused A 'rvm-cap delegate C filesystem=/w' C "message.receive deny capability undeclared_class"
    equals "$(receipts A.ev 'select(.event)')" ""
}

@test "a use passes the delegator's policy and quota, and the policies of every holder on the way" {
    forbid() {
        echo "permit (principal, action, resource); forbid (principal, action, resource is File) when { resource.name == \"$1\" };" >"$1.cedar"
        echo "$1" >"W/docs/$1"
    }
    forbid a && forbid b && forbid c
    echo '@approval("ask") permit (principal, action, resource == File::"/w/docs/deep/inner");' >>b.cedar
    (cd "$FIXTURES" && rvm create sealed.rvf --root root --cap inter-agent-messaging --cap filesystem \
        --policy "$OLDPWD/c.cedar" -- /bin/busybox >/dev/null)
    boot A B "${WORK[@]}" --policy a.cedar --quota read-bytes=6 --quota refusals=0
    boot B "A C" --policy b.cedar
    AGENT=$FIXTURES/sealed.rvf boot C B
    at A 'rvm-cap delegate B filesystem=/w/docs'
    at B 'rvm-cap delegate C filesystem=/w/docs'
    is_refused C 'cat /w/docs/a' A "fs.read deny policy policy_forbids"
    is_refused C 'cat /w/docs/b' A "fs.read deny policy holder_policy"
    is_refused C 'cat /w/docs/c' A "fs.read deny policy holder_policy"
    is_refused C 'cat /w/docs/deep/inner' A "fs.read require_approval proof approval_required"
    equals "$(at C 'cat /w/docs/guide')" guide
    is_refused B 'cat /w/docs/c' A "fs.read rate_limit quota read_bytes_quota"
    quit A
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

@test "a holder revokes what it handed on, and the operator revokes at any partition" {
    make_chain
    run -125 at C "rvm-cap revoke $FIRST"
    at B "rvm-cap revoke $SECOND"
    is_refused C 'cat /w/docs/deep/inner' A "fs.read deny capability revoked"
    equals "$(at B 'cat /w/docs/guide')" guide

    third=$(at B 'rvm-cap delegate C filesystem=/w/docs')
    rvm revoke C "$third"
    has_ended A "$third" revoked
    eventually has_ended C "$third" revoked
    is_refused C 'cat /w/docs/guide' C "fs.list deny capability revoked"

    run -11 rvm revoke A nothing
    rvm revoke A filesystem=/w
    is_refused B 'cat /w/docs/guide' A "fs.read deny proof chain_revoked"
    is_refused A 'cat /w/docs/guide' A "fs.list deny capability revoked"
    equals "$(receipts A.ev 'select(.capability_id == "g2").by')" operator
}

@test "a capability expires, and what is derived from it lasts no longer" {
    boot A B "${WORK[@]}"
    boot B "A C"
    boot C B
    at A 'rvm-cap delegate B filesystem=/w/docs --expires 1h'
    at B 'rvm-cap delegate C filesystem=/w/docs --expires 2d'
    rvm revoke C --list --json | jq -e '.capabilities[1].expires_in_ms | . > 3000000 and . <= 3600000'
    id=$(at A 'rvm-cap delegate B filesystem=/w/private --expires=50ms')
    eventually has_ended B "$id" expired
    is_refused B 'cat /w/private/plan' B "fs.list deny capability expired"
    run -125 at A 'rvm-cap delegate B filesystem=/w/private --expires soon'
}

@test "a chain has at most 8 links" {
    boot P1 P2 "${WORK[@]}"
    for n in 2 3 4 5 6 7 8; do
        boot "P$n" "P$((n - 1)) P$((n + 1))"
        at "P$((n - 1))" "rvm-cap delegate P$n filesystem=/w/docs"
    done
    equals "$(at P8 'cat /w/docs/guide')" guide
    is_refused P8 'rvm-cap delegate P9 filesystem=/w/docs' P8 "capability.delegate deny proof chain_too_deep"
}

@test "a capability ends with the death of its issuer, or of whoever handed it on" {
    make_chain
    slay B
    eventually has_ended C "$SECOND" source_ended
    is_refused C 'cat /w/docs/deep/inner' A "fs.read deny proof chain_revoked"

    boot B "A C"
    id=$(at A 'rvm-cap delegate B filesystem=/w/docs')
    at B 'cat /w/docs/guide'
    slay A
    run -1 at B 'cat /w/docs/guide'
    eventually has_ended B "$id" issuer_gone
    quit B C
}

@test "a holder's flood of refusals ends its capability, and not the delegator" {
    boot A B "${WORK[@]}" --quota refusals=10
    boot B A
    id=$(at A 'rvm-cap delegate B filesystem=/w/docs:ro')
    run at B 'touch $(seq 1100 | sed s,^,/w/docs/,) 2>/dev/null'
    has_ended A "$id" refusals
    (($(grep -c '"deny"' A.ev/receipts.jsonl) < 1100))
    equals "$(at A 'cat /w/docs/guide')" guide
    quit A B
}
