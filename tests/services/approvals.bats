#!/usr/bin/env bats
# @approval, `rvm allow-once` and --approval-wait, with an unmodified agent.

load ../run/common

setup_file() {
    make_agent
}

setup() {
    needs_machine
    enter_test
    mkdir W
    touch W/a W/b
    cat >p.cedar <<'END'
permit (principal, action, resource);
@id("deletes") @approval("deletes need a person")
permit (principal, action == Action::"fs.delete", resource);
END
    GUARDED=(--grant filesystem=W:/w:rw --policy p.cedar)
}

# code_for APPLET ARG...: runs it, and prints the code with which it was refused.
code_for() {
    local evidence
    evidence=$(agent "${GUARDED[@]}" --json -- "$@" 2>/dev/null | jq -r .evidence)
    receipts "$evidence" 'select(.decision == "require_approval") | .approval_code' | grep .
}

is_waiting() {
    rvm approvals --json | jq -e '.data.requests | length == 1' >/dev/null
}

@test "an approval lets that request through once, and its receipt holds the signature" {
    run -1 agent "${GUARDED[@]}" -- rm /w/a
    code=$(rvm approvals --json | jq -r '.data.requests[].code')
    contains "$output" "rvm allow-once $code"

    run -0 rvm allow-once "${code,,}" --yes
    contains "$output" "$PWD/W/a"
    contains "$output" "deletes need a person"
    agent "${GUARDED[@]}" --evidence ev -- rm /w/a
    [[ ! -e W/a ]]
    receipts ev 'select(.approval).approval' | node -e '
        const { createPublicKey, verify } = require("crypto"), { readFileSync } = require("fs");
        const it = JSON.parse(readFileSync(0));
        const key = createPublicKey({ key: JSON.parse(readFileSync(process.argv[1])).keys[0], format: "jwk" });
        const text = ["rvm approval v1", it.id, it.request_sha256, it.expires, ""].join("\n");
        process.exit(verify(null, Buffer.from(text), key, Buffer.from(it.signature, "hex")) ? 0 : 1);
    ' "$HOST_KEY"

    touch W/a
    run -1 agent "${GUARDED[@]}" -- rm /w/a
    [[ -e W/a ]]
}

@test "a copy of a spent approval is worth nothing" {
    code=$(code_for rm /w/a)
    rvm allow-once "$code" --yes
    cp "$RVM_HOME/approvals/$code.approval" copy
    agent "${GUARDED[@]}" -- rm /w/a
    touch W/a
    cp copy "$RVM_HOME/approvals/$code.approval"
    equals "$(code_for rm /w/a)" "$code"
    [[ -e W/a ]]
}

@test "an approval is for no other file, host folder or container" {
    code=$(code_for rm /w/a)
    rvm allow-once "$code" --yes
    other=$(code_for rm /w/b)
    cp "$RVM_HOME/approvals/$code.approval" "$RVM_HOME/approvals/$other.approval"
    equals "$(code_for rm /w/b)" "$other"

    cp -r W V
    run -1 agent --grant filesystem=V:/w:rw --policy p.cedar -- rm /w/a
    rvm create twin.rvf --root "$FIXTURES/root" --cap filesystem --env A=1 \
        --key-file "${PUB%.pub}.key" -- /bin/busybox
    run -1 rvm run twin.rvf --key "$PUB" "${GUARDED[@]}" -- rm /w/a
    [[ -e W/a && -e W/b && -e V/a ]]
    agent "${GUARDED[@]}" -- rm /w/a
}

@test "allow-once signs nothing unknown, altered or unconfirmed" {
    run -2 rvm allow-once ../host
    run -11 rvm allow-once 2222-2222 --yes
    contains "$output" "no request has the code"

    code=$(code_for rm /w/a)
    run -2 rvm allow-once "$code" </dev/null
    contains "$output" "add --yes"
    run -14 script -qec "rvm allow-once $code" /dev/null <<<n
    sed -i 's|/w/a|/w/b|' "$RVM_HOME/approvals/$code.request"
    run -9 rvm allow-once "$code" --yes
    [[ ! -e $RVM_HOME/approvals/$code.approval ]]

    code=$(code_for rm /w/b)
    run -0 script -qec "rvm allow-once $code" /dev/null <<<y
    agent "${GUARDED[@]}" -- rm /w/b
}

@test "an agent's text cannot drive the approver's terminal" {
    touch $'W/\e[2J\u202e\nx'
    code=$(code_for rm $'/w/\e[2J\u202e\nx')
    { rvm approvals && rvm allow-once "$code" --yes; } >shown
    contains "$(<shown)" "[2J"
    run -1 env LC_ALL=C grep '[^ -~]' shown
}

@test "a held request goes on as soon as it is approved" {
    start "${GUARDED[@]}" --name worker --approval-wait 10m -- sh -c 'echo ready; rm /w/a && echo gone'
    eventually is_waiting
    [[ -e W/a ]]
    contains "$(rvm approvals nobody)" "No request"
    rvm allow-once "$(rvm approvals worker | cut -d' ' -f1)" --yes
    exits_with 0
    contains "$(<out)" gone
    contains "$(<err)" "holding fs.delete of /w/a"
    equals "$(receipts ev 'select(.tool_name == "fs.delete") | [.decision, .held]' | xargs)" \
        "[require_approval,true] [allow,null]"
    ended_as ev "exited 0 exited"
}

@test "a held request is refused when the wait runs out, and does not hold up --timeout" {
    run -1 agent "${GUARDED[@]}" --approval-wait 200ms --evidence ev -- rm /w/a
    equals "$(receipts ev 'select(.check) | .reason' | xargs)" "approval_required approval_timeout"
    run -124 agent "${GUARDED[@]}" --approval-wait 10m --timeout 300ms -- rm /w/a
    [[ -e W/a ]]
}

@test "approving a folder's rename does not approve what it holds" {
    mkdir W/d
    touch W/d/kept
    run agent "${GUARDED[@]}" --evidence ev -- mv /w/d /w/e
    [[ -e W/d/kept ]]
    equals "$(receipts ev 'select(.check) | "\(.operation) \(.resource)"' | head -1)" "delete /w/d/kept"
}

@test "requests are listed oldest first, each under the last run that made it" {
    touch W/c W/d
    # shellcheck disable=SC2016 # the guest's shell expands it
    agent "${GUARDED[@]}" --name first -- sh -c 'for f in a b c d; do rm /w/$f; usleep 2000; done'
    run -1 agent "${GUARDED[@]}" --name second -- rm /w/a
    equals "$(rvm approvals | awk '{ print $4, $6 }' | xargs)" "first /w/b first /w/c first /w/d second /w/a"
    contains "$(rvm approvals second)" /w/a
}

@test "a flood of requests leaves a bounded number waiting" {
    (cd W && touch {1..70})
    run -1 agent "${GUARDED[@]}" -- sh -c 'rm /w/[0-9]*'
    equals "$(rvm approvals | wc -l)" 64
}
