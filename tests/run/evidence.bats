#!/usr/bin/env bats
# What a real run leaves behind, and what happens to it when someone tampers.

load common

job() {
    agent --grant "filesystem=$FIXTURES/W:/workspace" --env TOKEN=hunter2 "$@" \
        -- cat /workspace/notes.txt - /workspace/.env
}

setup_file() {
    needs_machine
    make_agent
    mkdir W
    echo "buy milk" >W/notes.txt
    touch W/.env
    echo input | job --evidence ev --nonce challenge-1 >stdout 2>/dev/null || true
}

setup() {
    enter_test
    cp -r "$FIXTURES/ev" .
}

# invalid_at LINE SED_SCRIPT
invalid_at() {
    sed -i "$2" ev/receipts.jsonl
    run -1 rvm witness verify ev --key "$HOST_KEY"
    contains "$output" "line $1"
}

claims() {
    jq -R 'split(".")[1] | gsub("-"; "+") | gsub("_"; "/") | @base64d | fromjson' "$1/attestation.jwt"
}

measured() {
    claims ev | jq -r ".rvm_measurements.$1"
}

digest() {
    echo "sha256:$(sha256sum | cut -c-64)"
}

# changed_by OPTION...: the measurements that differ from the first run's.
changed_by() {
    rm -rf again
    job --evidence again "$@" </dev/null &>/dev/null || true
    jq -rs 'map(.rvm_measurements) | . as [$a, $b] | $a | keys | map(select($a[.] != $b[.])) | join(" ")' \
        <(claims ev) <(claims again)
}

@test "the log, the output and the report verify" {
    equals "$(<"$FIXTURES/stdout")" $'buy milk\ninput'
    rvm witness verify ev --key "$HOST_KEY" --stdout "$FIXTURES/stdout"
    rvm attest verify ev/attestation.jwt --key "$HOST_KEY" --nonce challenge-1 --artifact "$AGENT"
    equals "sha256:$(receipts ev '.stdin_sha256 // empty')" "$(echo input | digest)"
}

@test "npm's canonicalize and jose, with Node's Ed25519, accept the run" {
    needs_peers
    run -0 node "$RVM_SOURCE/tests/peers/check_evidence.js" ev "$HOST_KEY"
    equals "$(jq -r .claims.eat_nonce <<<"$output")" challenge-1
    sed -i '2s/notes/votes/' ev/receipts.jsonl
    run -1 node "$RVM_SOURCE/tests/peers/check_evidence.js" ev "$HOST_KEY"
}

@test "an edited receipt is named by its line" {
    invalid_at 2 '2s/notes/votes/'
}

@test "a dropped receipt is named by its line" {
    invalid_at 3 3d
}

@test "reordered receipts are named by their line" {
    invalid_at 2 '2{h;d};3G'
}

@test "a log without its start is invalid" {
    invalid_at 1 1d
}

@test "a log without its end is invalid" {
    invalid_at "$(wc -l <ev/receipts.jsonl)" "\$d"
}

@test "a grant cannot be edited out of launch.json, nor a rule out of policy/" {
    run -0 rvm witness verify ev --key "$HOST_KEY" --json
    equals "$(jq -c '.logs[0].absent' <<<"$output")" '[]'
    sed -i s/forbid/permit/ ev/policy/pack-secrets.cedar
    run -1 rvm witness verify ev --key "$HOST_KEY"
    contains "$output" pack-secrets.cedar
    sed -i s/workspace/elsewhere/ ev/launch.json
    run -1 rvm witness verify ev --key "$HOST_KEY"
    contains "$output" launch.json
}

@test "the report measures the very programs and container that ran" {
    needs_kvm
    equals "$(measured supervisor)" "$(digest <"$RVM_BUILD/rvm")"
    equals "$(measured vmm)" "$(digest <"$RVM_BUILD/rvm-vmm")"
    equals "$(measured kernel)" "$(digest <"$RVM_BUILD/rvm-micro")"
    equals "$(measured container)" "$(digest <"$AGENT")"
    equals "$(measured base)" null
}

@test "the report names the wall that was built" {
    needs_kvm
    equals "$(claims ev | jq -c '[.sandbox_backend, .origin, .trust, .waived]')" '["kvm","boot","software",[]]'
    contains "$(claims ev | jq -c .jail)" seccomp
    [[ $(claims ev | jq -r .virtualization) =~ ^(${RVM_TEST_KVM:-vmx|svm|pvm})$ ]]
}

@test "attest verify shows a waived layer of the jail" {
    agent --waive landlock --evidence waived -- true
    run -0 rvm attest verify waived --key "$HOST_KEY"
    [[ $output =~ waived\ +\[\"landlock\" ]]
}

@test "a reader can recompute the measurements from launch.json and policy/" {
    local part file
    equals "$(jq -c '.grants.quotas[0]' ev/launch.json)" '"actions=10000000/h"'
    for part in entry machine grants; do
        equals "$(jq -jcS ".$part" ev/launch.json | digest)" "$(measured "$part")"
    done
    equals "$(for file in $(jq -r '.policy[]' ev/launch.json); do
        printf '{"name":"%s","sha256":"%s"}' "$file" "$(sha256sum <"ev/policy/$file" | cut -c-64)"
    done | jq -jcs '{construction: "acta-policy-digest-v1", engine: "cedar", files: .}' | digest)" \
        "$(measured policy)"
}

@test "a variable's value appears only as a digest, which its holder can check" {
    run -1 grep -r hunter2 ev
    equals "sha256:$(jq -r '.entry.environment[] | select(.name == "TOKEN") | .salted_sha256' ev/launch.json)" \
        "$(printf '%s %s' "$(digest <"$AGENT")" TOKEN=hunter2 | digest)"
    run -1 grep notes.txt ev/launch.json
}

@test "the same options give the same measurements, and each option moves only its own" {
    equals "$(changed_by)" ""
    equals "$(changed_by --env TOKEN=other)" entry
    equals "$(changed_by --memory 64M)" machine
    equals "$(changed_by --waive landlock)" machine
    equals "$(changed_by --quota actions=9)" grants
    equals "$(changed_by --no-pack hard-links)" policy
}

@test "evidence goes under the state folder by default" {
    run -0 agent --json -- true
    equals "$(jq -r .evidence <<<"$output")" "$(pwd -P)/home/evidence/$(jq -r .partition <<<"$output")"
    ended_as home/evidence/* "exited 0 exited"
}
