#!/usr/bin/env bats
# Rotating and revoking the host's key.

load ../harness

setup() {
    enter_scratch
    "$RVM_BUILD/tests/sample-run" old
    first=$(rvm key show | jq -r '.keys[0].kid')
}

@test "old evidence verifies after a rotation, and the old key begins nothing later" {
    rvm key show >before.jwks
    rvm key rotate >host.jwks
    "$RVM_BUILD/tests/sample-run" new
    rvm witness verify old new --key host.jwks
    rvm attest verify old --key host.jwks
    run -1 rvm witness verify new --key before.jwks
    equals "$(jq -c '[.keys[1].kid, .keys[1].valid_until == .keys[0].valid_from, .keys[0].valid_until]' host.jwks)" \
        "[\"$first\",true,null]"

    for bound in 'valid_until = "2020-01-01T01:00:00+01:00":only until 2020-01-01T00:00:00' \
        'valid_from = "2400-01-01T00:00:00Z":only from 2400'; do
        jq ".keys[1].${bound%\":*}\"" host.jwks >bounded.jwks
        for verb in witness attest; do
            run -1 rvm "$verb" verify old --key bounded.jwks --key before.jwks
            contains "$output" "${bound##*\":}"
        done
    done
    jq '.keys[1].valid_until = "2020-02-30T00:00:00Z"' host.jwks >bad.jwks
    run -2 rvm witness verify old --key bad.jwks
    contains "$output" '"valid_until" is not an RFC 3339 time'
}

@test "a revoked key is erased, and what it signs from then on is invalid" {
    cp -a home thief
    secret=$(jq -r '.keys[0].privateKey' home/host.key)
    rvm key revoke "$first" >host.jwks
    run -1 grep -rF "$secret" home
    RVM_HOME=$PWD/thief "$RVM_BUILD/tests/sample-run" forged
    "$RVM_BUILD/tests/sample-run" new
    run -0 rvm witness verify old new --key host.jwks
    contains "$output" "warning: old was signed with a key that has since been revoked"
    run -1 rvm witness verify forged --key host.jwks
    contains "$output" "is revoked since"

    run -0 rvm attest verify old --key host.jwks --json
    equals "$(jq .signer_revoked <<<"$output")" true
    run -2 rvm attest verify old --key host.jwks --nonce sample-challenge
    contains "$output" "a thief could date it early"

    rvm key revoke "$first" --since 2020-01-01T00:00:00Z >/dev/null
    rvm key revoke "$first" >host.jwks
    run -1 rvm attest verify old --key host.jwks
    contains "$output" "is revoked since 2020-01-01"
    equals "$(jq '.keys | length' host.jwks)" 2
    run -16 rvm key revoke sb:issuer:unknown
    run -2 rvm key revoke "$first" --since 2400-01-01T00:00:00Z
    contains "$output" "in the future"
}
