#!/usr/bin/env bats
# The host's log, its proofs and its cosigners.
# shellcheck disable=SC2154 # bats sets $stderr

load ../harness

setup() {
    enter_scratch
    mkdir runs
    runs a b
    rvm key show >host.jwks
}

runs() {
    local name
    for name; do
        "$RVM_BUILD/tests/sample-run" "runs/$name"
    done
}

second_party() {
    RVM_HOME=$PWD/second rvm "$@"
}

# verifies_as STATUS PART ARGUMENT...
verifies_as() {
    run "-$1" rvm witness verify "${@:3}" --key host.jwks
    contains "$output" "$2"
}

@test "a run that the log has and the folders lack is named" {
    "$RVM_BUILD/tests/sample-run" runs/refused refused
    verifies_as 0 "these runs and no others in its 6 entries" runs/* --log home/log
    id=$(jq -rs '.[0].payload.partition' runs/b/receipts.jsonl)
    verifies_as 1 "no folder holds the run $id" runs/{a,refused} --log home/log
    run -1 rvm witness verify runs/{a,refused} --key host.jwks --log home/log --json
    equals "$(jq -r '"\(.verdict) \(.host_log.missing[].partition)"' <<<"$output")" "invalid $id"

    cp -r home/log copy
    runs c
    verifies_as 2 "runs/c: undecidable: the host's log lacks its launch" runs/* --log copy
    sed -i '$d' runs/a/receipts.jsonl
    rm runs/a/checkpoint
    verifies_as 1 "runs/a: invalid: the host's log says that it closed with other" runs/* --log copy
    flip_byte copy/tile/entries/000.p/6 30
    verifies_as 1 "entries are not those that its checkpoint covers" runs/b --log copy
    [[ $output != *"no folder holds"* ]]
}

@test "a proof shows one run to be in the log, and no other" {
    rvm log prove runs/a >a.tlog-proof
    verifies_as 0 "has this run" runs/a --log a.tlog-proof
    verifies_as 2 "lacks its launch" runs/b --log a.tlog-proof
    sed 's/^index 1/index 2/' a.tlog-proof >moved
    verifies_as 1 "does not lead from its entry" runs/a --log moved
    run -2 rvm log prove 0123
    contains "$output" "has no run 0123"
}

@test "a cosigner refuses a fork and a rollback, and its checkpoint exposes a rewritten history" {
    rvm log head >first
    cp -a home earlier
    second_party log cosign first --key host.jwks >/dev/null
    second_party key show >second.jwks
    runs c
    rvm log head >second.head
    run -2 second_party log cosign second.head --key host.jwks
    contains "$output" "--since 4"
    rvm log prove --since 4 >growth
    second_party log cosign growth --key host.jwks >cosigned
    verifies_as 0 "the first 6 are cosigned" runs/* --log home/log --checkpoint cosigned --cosigner second.jwks
    verifies_as 1 "has not cosigned it" runs/* --log home/log --checkpoint first --cosigner second.jwks

    rm -r home runs/c
    mv earlier home
    run -1 second_party log cosign home/log --key host.jwks
    contains "$output" "rolled back"
    verifies_as 1 "rolled back" runs/* --log home/log --checkpoint cosigned
    runs d e
    verifies_as 0 "no cosignature was checked" runs/* --log home/log
    verifies_as 1 "history was rewritten" runs/* --log home/log --checkpoint cosigned
    rvm log prove --since 6 >fork
    for shown in home/log fork; do
        run -1 second_party log cosign "$shown" --key host.jwks
        contains "$output" "history was rewritten"
    done
    run -2 rvm log cosign home/log --key host.jwks
    contains "$output" "second party"
}

@test "a cosigner refuses a second log under the host's next key, and a log that the keys do not name" {
    rvm log head >first
    second_party log cosign first --key host.jwks >/dev/null
    rvm key rotate >host.jwks
    mkdir -m 700 again
    jq '.keys |= .[:1]' home/host.key | install -m 600 /dev/stdin again/host.key
    RVM_HOME=$PWD/again rvm log head >empty
    run -1 second_party log cosign empty --key host.jwks
    contains "$output" "a second log is a fork"
    rvm log head >rotated
    run -2 second_party log cosign rotated --key "$(rvm key show --hex)"
    contains "$output" "is named after none of the keys"
    second_party log cosign rotated --key host.jwks >/dev/null
}

@test "a cosignature covers only earlier runs, outlasts its key's rotation, and survives a copy by hand" {
    rvm log head >/dev/null
    printf %s "$(second_party log cosign home/log --key host.jwks | sed 's/$/ /')" >cosigned
    second_party key rotate >second.jwks
    held=(--log home/log --checkpoint cosigned --cosigner second.jwks)
    verifies_as 0 "the first 4 are cosigned" runs/* "${held[@]}"
    { cat runs/a/checkpoint && echo; } >copy
    verifies_as 0 valid runs/a --checkpoint copy
    runs c
    verifies_as 2 "runs/c: undecidable: it is not within the 4 entries that are cosigned" runs/* "${held[@]}"
    kid=$(jq -r '.keys[1].kid' second.jwks)
    second_party key revoke "$kid" >second.jwks
    verifies_as 1 "has not cosigned it" runs/* "${held[@]}"
}

@test "a run that is logged only by its close cannot vanish either" {
    id=$(jq -rs '.[0].payload.partition' runs/b/receipts.jsonl)
    sed -i "/$id.*\"launch\"/d" home/log.journal
    rvm log prove runs/b >proof
    verifies_as 0 "has this run" runs/b --log proof
    verifies_as 1 "no folder holds the run $id, closed at" runs/a --log home/log
}

@test "runs and publishers at once lose and repeat nothing, nor does a publisher's crash" {
    for name in {1..12}; do
        runs "$name" &
        rvm log head >/dev/null &
    done
    wait
    equals "$(rvm log head --json | jq .size)" 28

    runs c
    printf '\n{"torn":' >>home/log.journal
    cp home/log.journal batch
    mv home/log.journal home/log.batch.28
    runs d
    equals "$(rvm log head --json | jq .size)" 32
    cp batch home/log.batch.28
    verifies_as 0 "in its 32 entries" runs/* --log home/log
    [[ ! -e home/log.batch.28 ]]
}

@test "the log keeps its name through a change of key, and a revoked key's head is refused" {
    origin=$(rvm log head --json | jq -r .origin)
    cp -r home/log copy
    kid=$(jq -r '.keys[0].kid' host.jwks)
    rvm key revoke "$kid" >host.jwks
    runs c
    verifies_as 0 "$origin has these runs" runs/* --log home/log --checkpoint copy/checkpoint
    verifies_as 1 "which is revoked" runs/{a,b} --log copy
}

@test "Go's sumdb/note and sumdb/tlog accept the tiles, the proofs and a cosignature" {
    [[ -x $RVM_BUILD/tests/check_log ]] || skip "golang-go and golang-golang-x-mod-dev are needed"
    rvm log head >old
    for _ in {1..300}; do
        echo '{"partition":"other","time":"2026-01-02T03:04:05.678Z","type":"close","version":1}'
    done >>home/log.journal
    runs c
    check=("$RVM_BUILD/tests/check_log" home/log "$(rvm log head --json | jq -r .verifier_key)")
    equals "$("${check[@]}" | wc -l)" 306
    for name in a c; do
        rvm log prove "runs/$name" >proof
        "${check[@]}" inclusion proof
    done
    rvm log prove --since 4 >proof
    "${check[@]}" consistency proof old
    second_party log cosign home/log --key host.jwks --json >answer
    jq -j .checkpoint answer >cosigned
    "${check[@]}" cosigned cosigned "$(jq -r .cosigner_key answer)"
    run -1 "${check[@]}" cosigned old "$(jq -r .cosigner_key answer)"
    flip_byte home/log/tile/0/000 40
    run -1 "${check[@]}"
}
