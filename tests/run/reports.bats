#!/usr/bin/env bats
# Predicting a launch, and reports on a partition that is running.

load common

setup_file() {
    make_agent
}

setup() {
    needs_machine
    enter_test
}

@test "measure predicts a launch without running it, and each change is named" {
    mkdir work
    echo 'permit (principal, action, resource);' >policy.cedar
    options=(--key "$PUB" --grant filesystem=work:/work:rw --policy policy.cedar --env A=1 --nonce a-challenge)
    RVM_HOME=$PWD/auditor rvm measure "$AGENT" "${options[@]}" -- touch /work/made >expect.json
    [[ ! -e work/made && ! -e auditor ]]
    rvm run "$AGENT" "${options[@]}" --evidence same -- touch /work/made
    rvm attest verify same --key "$HOST_KEY" --expect expect.json

    rvm run "$AGENT" "${options[@]}" --evidence other --memory 64M --no-pack secrets --quota actions=9 -- true
    run -1 rvm attest verify other --key "$HOST_KEY" --expect expect.json --json
    equals "$(jq -r '[.mismatches[].claim] | join(" ")' <<<"$output")" "entry machine policy grants"
    run -9 rvm measure "$AGENT"
    contains "$output" "--key"
}

@test "a quote answers its nonce with the log's head, and holds the finished log to it" {
    start --name quoted -- sh -c 'echo ready; read -r _'
    rvm attest quote quoted --nonce a-challenge >quote.jwt
    run -0 rvm attest verify quote.jwt --key "$HOST_KEY" --nonce a-challenge --artifact "$AGENT" --json
    equals "$(jq -c '.claims | [.occasion, .log.size, .events]' <<<"$output")" '["quote",2,["report"]]'
    run -2 rvm attest quote quoted --nonce short
    echo >&7
    exits_with 0

    rvm witness verify ev --key "$HOST_KEY" --report quote.jwt
    agent --evidence other -- true
    run -1 rvm witness verify other --key "$HOST_KEY" --report quote.jwt
    contains "$output" "it is another run's, or the log was rewritten"
    sed -i '2,$d' ev/receipts.jsonl
    rm ev/checkpoint
    run -1 rvm witness verify ev --key "$HOST_KEY" --report quote.jwt
    contains "$output" "the report tells of 2 receipts"
}

@test "the reference values of a launch do not pass a partition that the operator has since changed" {
    script='echo ready; read -r _'
    rvm measure "$AGENT" --key "$PUB" -- sh -c "$script" >expect.json
    start --name quoted -- sh -c "$script"
    rvm attest verify <(rvm attest quote quoted --nonce a-challenge) --key "$HOST_KEY" --expect expect.json
    rvm quota quoted actions=99
    run -1 rvm attest verify <(rvm attest quote quoted --nonce a-challenge) --key "$HOST_KEY" --expect expect.json
    contains "$output" "its events claim includes quota_changed"
    echo >&7
    exits_with 0
}

@test "a read-only state folder stops neither a run nor a check against its log" {
    unshare -rm true || skip "there are no user namespaces"
    agent --evidence logged -- true
    rvm log head >/dev/null
    # shellcheck disable=SC2016 # the inner shell expands them
    read_only=(unshare -rm sh -c 'mount --bind -o ro "$RVM_HOME" "$RVM_HOME" && exec rvm "$@"' -)
    "${read_only[@]}" witness verify logged --key "$HOST_KEY" --log "$RVM_HOME/log"
    run -0 "${read_only[@]}" run "$AGENT" --key "$PUB" --evidence ev -- true
    contains "$output" "this run is not in the host's log"
    rvm witness verify ev --key "$HOST_KEY"
}

@test "an agent binds data of its own, and cannot choose any other claim" {
    printf '","eat_nonce":"a-challenge\0\377' >data
    agent --evidence ev -- sh -c 'rvm-cap attest' <data >agent.jwt
    rvm attest verify agent.jwt --key "$HOST_KEY" --agent-data data
    run -1 rvm attest verify agent.jwt --key "$HOST_KEY" --nonce a-challenge
    run -1 rvm attest verify ev --key "$HOST_KEY" --agent-data data
    contains "$output" "did not bind"
    equals "$(receipts ev 'select(.event == "report") | [.occasion, (.agent_data | keys)]')" '["agent",["salt","sha256"]]'

    jq '.keys[0].revoked_at = "2400-01-01T00:00:00Z"' "$HOST_KEY" >revoked.jwks
    run -2 rvm attest verify agent.jwt --key revoked.jwks --agent-data data
    contains "$output" "revoked"

    run -125 agent -- sh -c 'head -c 4097 /dev/zero | rvm-cap attest'
    contains "$output" "more than 4096 bytes"
}

@test "an agent's reports count as actions, and asking on past the quota ends its run" {
    run agent --evidence ev --quota actions=2 --quota refusals=2 -- sh -c 'for _ in 1 2 3 4 5 6; do rvm-cap attest x; done'
    equals "$(receipts ev '.event // .status // empty' | xargs)" "report report quota"
    contains "$output" "refused by the quota check (actions_quota)"
}

@test "show follows a log until its run ends" {
    start -- sh -c 'echo ready; read -r _'
    rvm witness show ev --follow --json >followed 3>&- &
    follower=$!
    eventually grep -q rvm:launch followed
    echo >&7
    exits_with 0
    wait "$follower"
    equals "$(jq -sc 'map(.type)' followed)" '["rvm:launch","rvm:exit"]'
}
