#!/usr/bin/env bats
# The other services under a capability that was handed over, with mocks on loopback.

load peers
load model_server

setup_file() {
    make_peers
    ! command -v node >/dev/null || start_model_server
}

teardown_file() {
    stop_model_server
}

setup() {
    enter_peers
    boot B A
}

# holders_of ACTION: of A's allows.
holders_of() {
    receipts A.ev "select(.tool_name == \"$1\" and .decision == \"allow\").holder.name" | sort -u
}

@test "a holder reaches one port of a network grant, and a revoke cuts its open tunnel" {
    needs_model_server
    boot A B --grant "network=127.0.0.1:*"
    id=$(at A "rvm-cap delegate B network=127.0.0.1:$PORT")
    is_refused B "rvm-cap connect 127.0.0.1:$TLS_PORT" B "net.connect deny capability not_granted"

    body='{"model":"slow","stream":true}'
    request="POST /v1/chat/completions HTTP/1.1\r\nHost: m\r\nContent-Length: ${#body}\r\n\r\n$body"
    at B "{ printf '$request'; sleep 600; } | { nc 127.0.0.1 $PORT >/tmp/reply; touch /tmp/cut; } &"
    eventually at B 'grep -q HTTP/1.1 /tmp/reply'
    rvm revoke A "$id"
    equals "$(receipts A.ev 'select(.bytes_sent).ended')" capability_ended
    eventually at B 'test -e /tmp/cut'
    equals "$(holders_of net.connect)" B
    is_refused B "nc 127.0.0.1 $PORT" B "net.connect deny capability revoked"
}

@test "a holder talks to the delegator's model, with the delegator's secret" {
    needs_model_server
    configure
    boot A B --config config.json --grant model=m
    at A 'rvm-cap delegate B model=m'
    run -0 at B "wget -qO- --post-data '{\"model\":\"small\"}' http://m.model.rvm.internal/v1/chat/completions"
    contains "$output" "Hello, agent"
    equals "$(seen .headers.authorization)" "Bearer $SECRET"
    equals "$(holders_of model.invoke)" B
}

@test "a holder calls a tool of the delegator's MCP server" {
    jq -n --arg program "$RVM_SOURCE/tests/services/programs/mcp_server.sh" \
        '{mcp: {tools: {command: $program, args: ["/dev/null"]}}}' >config.json
    boot A B --config config.json --grant mcp=tools
    at A 'rvm-cap delegate B mcp=tools'
    hello='{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}'
    call='{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"read"}}'
    contains "$(at B "printf '%s\n' '$hello' '$call' | rvm-cap mcp tools")" '"text":"done"'
    equals "$(holders_of mcp.call)" B
}

@test "a holder runs the delegator's command without its folders, until a revoke ends it" {
    mkdir W
    echo private >W/plan
    boot A B --grant process=sh --grant filesystem=W:/w
    id=$(at A 'rvm-cap delegate B process=sh')
    equals "$(at A "rvm-cap exec sh -c 'cat $PWD/W/plan'")" private
    run -1 at B "rvm-cap exec sh -c 'cat $PWD/W/plan'"
    contains "$output" "Permission denied"

    at B "{ rvm-cap exec sh -c 'echo begun; sleep 600' >/tmp/out 2>&1; touch /tmp/cut; } &"
    eventually at B 'grep -q begun /tmp/out'
    at A "rvm-cap revoke $id"
    eventually at B 'test -e /tmp/cut'
    quit A B
}

@test "a jailed host command cannot reach a control socket" {
    rvm revoke B --list
    jq -n --arg home "$RVM_HOME" --arg rvm "$RVM_BUILD/rvm" '{commands: {rvm: {path: $rvm, env: {RVM_HOME: $home}}}}' >config.json
    boot A B --config config.json --grant process=rvm
    run -10 at A 'rvm-cap exec rvm revoke B g1'
    contains "$output" "cannot reach the partition's supervisor"
}
