#!/usr/bin/env bats
# What each release stored still opens, whole. make-samples wrote the files.
# shellcheck disable=SC2030,SC2031 # each function reads what its own `run` has set

load ../run/common

# each_release FUNCTION: calls it in a fresh copy of each release's samples.
each_release() {
    local samples
    for samples in "$BATS_TEST_DIRNAME"/samples/*/; do
        cd "$(mktemp --directory -p "$BATS_TEST_TMPDIR")" || return
        # Git keeps no modes, and rvm refuses a key that others can read.
        (umask 077 && cp -r "$samples". .)
        RVM_HOME=$PWD/home "$1"
    done
}

open_keys() {
    equals "$(rvm key show --json | jq -S .)" "$(jq -S . host.jwks)"
    equals "$(jq '.keys | length' host.jwks)" 2
    contains "$(rvm trust list)" "$(jq -r .publisher reference.json)"
    rvm create new.rvf --add work/note:/note --quiet
    rvm validate new.rvf --key rvforge-publisher.pub --quiet
}

@test "the host's keys, a publisher's key and project, and the trust store" {
    each_release open_keys
}

open_containers() {
    rvm validate base.rvf --deep --key rvforge-publisher.pub --quiet
    rvm validate agent.rvf --deep --key rvforge-publisher.pub --quiet
    run -2 rvm witness verify agent.rvf.receipts.jsonl --key rvforge-publisher.pub
    contains "$output" "the keys vouch for the first $(wc -l <agent.rvf.receipts.jsonl)"
    run -0 rvm measure agent.rvf --base ./base.rvf
    local signed='[.publisher, (.rvm_measurements | .container, .base)]'
    equals "$(jq "$signed" <<<"$output")" "$(jq "$signed" reference.json)"
}

@test "a container, its base and its chain of custody" {
    each_release open_containers
}

open_evidence() {
    run -0 rvm witness verify evidence/* --key host.jwks --log home/log --json
    equals "$(jq -c '[.logs[] | .status, .absent[]], .host_log.size' <<<"$output" | xargs)" \
        "[exited,refused,signalled] 6"
    equals "$(jq '[.logs[].receipts] | add' <<<"$output")" "$(cat evidence/*/receipts.jsonl | wc -l)"
    rvm witness verify evidence/finished --key host.jwks --stdout finished.stdout
    rvm attest verify evidence/finished --key host.jwks --nonce a-sample-nonce --artifact agent.rvf \
        --expect reference.json
}

@test "evidence, the host's log and reference values" {
    each_release open_evidence
}

open_registry() {
    local name
    name=$(rvm inspect agent.rvf --json | jq -r '.data.manifest | "\(.publisher)/\(.name)"')
    rvm pull "$name@0.1.0" --registry registry --quiet
    cmp agent.rvf home/cache/*.rvf
    cmp base.rvf home/bases/*.rvf
    run -9 rvm pull "$name@0.2.0" --registry registry
    contains "$output" revoked
}

@test "a registry, with a release and a revocation" {
    each_release open_registry
}

open_state() {
    rvm state export agent.rvf notes -o exported --quiet
    equals "$(xargs <exported/memory)" "sealed-in ran ran"
}

@test "persistent state and its ledger" {
    each_release open_state
}

run_agent() {
    run -0 --separate-stderr rvm run agent.rvf --base ./base.rvf --evidence evidence/now \
        --grant filesystem=work:/work --grant persistent-state=notes <<<now
    equals "${lines[*]}" "ready now sealed-in ran ran ran granted"
    rvm witness verify evidence/* --key host.jwks --log home/log
}

@test "the container runs on its state, and its evidence carries on from the release's" {
    needs_machine
    each_release run_agent
}

restore() {
    run --separate-stderr rvm restore agent.snapshot --backend kvm --evidence evidence/now \
        --container agent.rvf --base ./base.rvf \
        --grant filesystem=work:/work --grant persistent-state=notes <<<after
}

# The machine is the last thing that a restore looks at.
does_not_fit() {
    [[ $(receipts evidence/now 'select(.seq == 0).reason') == machine ]] &&
        { ! kvm_is_usable || [[ ${stderr?} =~ it\ was\ saved\ (under\ another\ kind|on\ a\ processor) ]]; }
}

open_snapshot() {
    restore
    ((status == 0)) || does_not_fit
    flip_byte agent.snapshot $(($(stat -c %s agent.snapshot) - 100))
    rm -r evidence/now
    restore
    equals "$status $(receipts evidence/now 'select(.seq == 0).reason')" "125 snapshot"
}

@test "a checkpoint is decrypted and verified to its end, on any machine" {
    each_release open_snapshot
}

wake_agent() {
    restore
    ! does_not_fit || skip "${stderr?}"
    equals "$status ${lines[*]}" "0 before after sealed-in ran ran granted"
    rvm witness verify evidence/* --key host.jwks
}

@test "a checkpoint's agent goes on, where the machine is of its kind" {
    each_release wake_agent
}
