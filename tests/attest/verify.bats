#!/usr/bin/env bats
# key show, witness verify, witness show and attest verify, as an auditor uses them.
# shellcheck disable=SC2154 # bats sets $stderr

load ../harness

setup() {
    enter_scratch
    sample_run run
    rvm key show >host.jwks
}

sample_run() {
    "$RVM_BUILD/tests/sample-run" "$@"
}

# edit_is_invalid SED_SCRIPT LINE PROBLEM
edit_is_invalid() {
    rm -rf edited
    cp -r run edited
    sed -E -i "$1" edited/receipts.jsonl
    run -1 --separate-stderr rvm witness verify edited --key host.jwks
    equals "$output" ""
    contains "$stderr" "receipts.jsonl line $2: "
    contains "$stderr" "$3"
}

@test "a run and a refused launch verify, with the key in any form that key show prints" {
    sample_run refused refused
    for key in host.jwks "$(rvm key show)" "$(rvm key show --json)" "$(rvm key show --hex)"; do
        run -0 rvm witness verify run refused --key "$key"
        contains "${lines[0]}" "run: valid: 6 receipts"
        contains "${lines[1]}" "refused, exit code 125"
    done
    rvm witness verify run --key <(rvm key show)
    equals "$(jq -c '.keys[0] | keys' host.jwks)" '["alg","crv","kid","kty","use","valid_from","x"]'
    [[ ! -e refused/attestation.jwt ]]
}

@test "editing, dropping, repeating or reordering a receipt names the line" {
    edit_is_invalid '4s/"deny"/"allow"/' 4 "changed after signing"
    edit_is_invalid 3d 3 "seq 3 where 2 belongs"
    edit_is_invalid 3p 4 "seq 2 where 3 belongs"
    edit_is_invalid '4{h;d};5G' 4 "seq 4 where 3 belongs"
}

@test "cutting either end names the line" {
    edit_is_invalid 1d 1 "seq 1 where 0 belongs"
    edit_is_invalid 6d 6 "covers 6 receipts, and the log has 5"
    edit_is_invalid 1,6d 1 "missing"
}

@test "an envelope has one spelling" {
    edit_is_invalid '2s/"kid":"sb/"kid":"xb/' 2 "kid"
    edit_is_invalid '6s/EdDSA/none/' 6 "canonical"
    edit_is_invalid '6s/\}$/,"z":1}/' 6 "canonical"
    edit_is_invalid '6s/\}\}$/,"z":1}}/' 6 "canonical"
    edit_is_invalid '6s/("sig":")(.*)/\1\U\2/' 6 "canonical"
    edit_is_invalid '6s/"seq":5/"seq": 5/' 6 "canonical"
    edit_is_invalid '6s/"seq":5/"seq":5.0/' 6 "canonical"
    edit_is_invalid '6s/"exited"/"\\u0065xited"/' 6 "canonical"
    edit_is_invalid '6s/$/\r/' 6 "canonical"
    edit_is_invalid '6s/"seq":5/"seq":5,"seq":5/' 6 "not a receipt"
    edit_is_invalid 6G 7 "not a receipt"
}

@test "no part of another run can stand in" {
    sample_run other
    edit_is_invalid "3{e sed -n 3p other/receipts.jsonl
        d}" 3 "previousReceiptHash"
    for file in attestation.jwt checkpoint; do
        cp -r run "with-$file"
        cp "other/$file" "with-$file/"
        run -1 rvm witness verify "with-$file" --key host.jwks
        contains "$output" "$file: "
    done
    run -1 rvm witness verify run --key host.jwks --checkpoint other/checkpoint
    sample_run refused refused
    mv other/attestation.jwt refused/
    run -1 rvm witness verify refused --key host.jwks
    run -1 rvm witness verify other --key host.jwks
    contains "$output" "is gone"
}

@test "without a checkpoint a log is undecidable, and a copy kept elsewhere decides" {
    mv run/checkpoint kept
    run -2 rvm witness verify run --key host.jwks
    rvm witness verify run --key host.jwks --checkpoint kept
    sed -i 6d run/receipts.jsonl
    run -2 rvm witness verify run --key host.jwks
    contains "$output" "line 6"
    run -1 rvm witness verify run --key host.jwks --checkpoint kept
    rm run/receipts.jsonl
    run -1 rvm witness verify run --key host.jwks --checkpoint kept
}

@test "launch.json and policy/ cannot be changed or added to" {
    sample_run refused refused
    for file in run/launch.json run/policy/policy.cedar run/policy/more.cedar refused/launch.json; do
        rm -rf edited
        cp -r "${file%%/*}" edited
        echo " " >>"edited/${file#*/}"
        run -1 rvm witness verify edited --key host.jwks
        contains "$output" "invalid: ${file#*/} was"
    done
}

@test "launch.json and policy/ may be withheld or lost, and the verifier says so" {
    touch run/policy/.DS_Store
    equals "$(rvm witness verify run --key host.jwks --json | jq -c '.logs[0].absent')" '[]'
    : >run/launch.json
    run -2 rvm witness verify run --key host.jwks
    contains "$output" "launch.json is empty"
    rm -r run/launch.json run/policy
    run -0 --separate-stderr rvm witness verify run --key host.jwks
    contains "$stderr" "run lacks launch.json"
    equals "$(rvm witness verify run --key host.jwks --json | jq -c '.logs[0].absent')" \
        '["launch.json","policy/policy.cedar"]'
}

@test "a log that was left open hides no change beside it" {
    rm run/checkpoint
    run -1 rvm witness verify run --key host.jwks --stdout <(echo "another answer")
    for cut in -9 "$(head -n 3 run/receipts.jsonl | wc -c)"; do
        truncate -s "$cut" run/receipts.jsonl
        run -2 rvm witness verify run --key host.jwks --stdout <(echo "another answer")
        for file in attestation.jwt launch.json; do
            rm -rf edited
            cp -r run edited
            flip_byte "edited/$file" 1
            run -1 rvm witness verify edited --key host.jwks
            contains "$output" "$file"
        done
    done
    : >run/attestation.jwt
    run -2 rvm witness verify run --key host.jwks
}

@test "the key comes from the auditor, never from the folder or the state" {
    RVM_HOME=$PWD/stranger rvm key show >stranger.jwks
    cp host.jwks run/
    for verb in witness attest; do
        run -1 rvm "$verb" verify run --key stranger.jwks
        contains "$output" "not a key that was given"
        rvm "$verb" verify run --key stranger.jwks --key host.jwks
        run -2 rvm "$verb" verify run
        contains "$output" "rvm key show"
        run -2 rvm "$verb" verify run --key ./run/host.jwks
        contains "$output" "lies in the folder"
    done
}

@test "--stdout ties an answer to its run" {
    rvm witness verify run --key host.jwks --stdout <(echo "the answer")
    echo "another answer" >answer
    run -1 rvm witness verify run --key host.jwks --stdout answer
    run -2 rvm witness verify run --key host.jwks --stdout missing
    run -2 rvm witness verify run --key host.jwks --stdout answer --stdout <(echo "the answer")
}

@test "--json reports every folder, and invalid outweighs undecidable" {
    cp -r run edited
    sed -i 2d edited/receipts.jsonl
    run -1 rvm witness verify missing edited run missing --key host.jwks --json
    equals "$(jq -c '[.verdict, .logs[].verdict, .logs[1].line, .logs[2].status]' <<<"$output")" \
        '["invalid","undecidable","invalid","valid","undecidable",2,"exited"]'
    run -2 --separate-stderr rvm witness verify run --key nothing --json
    equals "$(jq -r .verdict <<<"$output")" undecidable
}

@test "witness show gives each receipt one line, on which a guest's name is inert" {
    run -0 rvm witness show run
    equals "$(grep -c ' rvm:' <<<"$output")" 6
    contains "$output" "deny  fs.read  /w/.env  check=policy  reason=forbidden"
    contains "$output" '\n\u001b[2J\u009b\u202e\\xff\"  check=none"  check=policy'
    equals "$(rvm witness show run --json | jq -r '.receipts[3].resource')" /w/.env
    echo junk >>run/receipts.jsonl
    run -1 --separate-stderr rvm witness show run --json
    contains "$stderr" "line 7"
    equals "$(jq -c '[.complete, (.receipts | length)]' <<<"$output")" '[false,6]'
}

@test "attest verify holds a report to its nonce and its artifact" {
    printf container >a.rvf
    { cat run/attestation.jwt && echo; } >copy.jwt
    run -0 rvm attest verify copy.jwt --key host.jwks --nonce sample-challenge --artifact a.rvf
    contains "$output" "sha256:$(printf kernel | sha256sum | cut -c-64)"
    run -0 rvm attest verify run --key host.jwks --json --artifact "sha256:$(sha256sum a.rvf | cut -c-64)"
    equals "$(jq -c '[.verdict, .claims.trust]' <<<"$output")" '["valid","software"]'
    run -1 rvm attest verify copy.jwt --key host.jwks --nonce another-challenge
    run -1 rvm attest verify copy.jwt --key host.jwks --artifact host.jwks
    run -2 rvm attest verify copy.jwt --key host.jwks --artifact missing.rvf
    run -2 rvm attest verify missing.jwt --key host.jwks
}

@test "each verb has help, and refuses what it does not know" {
    for verb in key witness attest; do
        run -0 rvm "$verb" --help
        contains "$output" "Usage: rvm $verb"
        run -2 rvm "$verb"
        run -2 rvm "$verb" unknown run
        run -2 rvm "$verb" show --unknown
    done
}

@test "canonicalize, Node's Ed25519 and jose accept the evidence, and notice an edit" {
    needs_peers
    local check=$RVM_SOURCE/tests/peers/check_evidence.js
    run -0 node "$check" run host.jwks
    equals "$(jq -c '[.receipts, .claims.eat_nonce]' <<<"$output")" '[6,"sample-challenge"]'
    sample_run refused refused
    node "$check" refused host.jwks

    sed -E -i 's/\.eyJ/.eyK/' run/attestation.jwt
    run -1 node "$check" run host.jwks
    contains "$output" "signature verification failed"
    sed -i '4s/"deny"/"allow"/' run/receipts.jsonl
    run -1 node "$check" run host.jwks
    contains "$output" "line 4: bad signature"
}
