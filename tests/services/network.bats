#!/usr/bin/env bats
# The host's end of a tunnel, from a real guest to loopback mocks.

load ../run/common

setup_file() {
    make_agent
    rm a.rvf*
    rvm create a.rvf --root root --cap network --cap filesystem -- /bin/busybox >/dev/null
    command -v node >/dev/null && command -v openssl >/dev/null && command -v curl >/dev/null || return 0

    mkdir trust
    openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out trust/mock.pem -subj /CN=mock.test \
        -addext subjectAltName=DNS:mock.test 2>/dev/null
    rvm create tls.rvf --root root --add trust:/trust --with curl --with openssl --cap network \
        -- /bin/busybox env >/dev/null
    node "$RVM_SOURCE/tests/peers/network_mocks.js" key.pem trust/mock.pem log >ports 3>&- &
    export MOCKS=$!
    eventually test -s ports
    read -r PLAIN SECURE PROXY < <(jq -r '"\(.plain) \(.secure) \(.proxy)"' ports)
    export PLAIN SECURE PROXY
}

teardown_file() {
    [[ -z ${MOCKS:-} ]] || kill "$MOCKS"
}

setup() {
    needs_machine
    enter_test
}

needs_mocks() {
    [[ -n ${MOCKS:-} ]] || skip "node, openssl or curl is not installed"
    : >"$FIXTURES/log"
    MOCK=(--grant "network=mock.test:*" --resolve mock.test=127.0.0.1 --evidence ev)
}

tls_agent() {
    rvm run "$FIXTURES/tls.rvf" --key "$PUB" "$@"
}

# s_client OPTION...: OpenSSL's client asks the TLS mock for a page.
s_client() {
    rm -rf ev
    printf 'GET /page HTTP/1.0\r\n\r\n' | tls_agent "${MOCK[@]}" -- openssl s_client -ign_eof \
        -connect "mock.test:$SECURE" -CAfile /trust/mock.pem -verify_return_error "$@"
}

decisions() {
    receipts ev 'select(.type == "rvm:decision") | [.decision, .check, .reason, .fault // .ip] - [null] | join(" ")'
}

# refused_as RECEIPT OPTION...
refused_as() {
    rm -rf ev
    run -1 agent --evidence ev --resolve mock.test=127.0.0.1 "${@:2}" -- nc mock.test 9
    equals "$(decisions)" "$1"
    equals "$(receipts ev 'select(.check).resource')" mock.test:9
    ended_as ev "exited 1 exited"
}

@test "each of the four checks refuses a connection, under the name asked for" {
    echo 'permit (principal, action, resource is Endpoint) when { resource.port == 443 };' >port.cedar
    echo '@approval("ask") permit (principal, action, resource);' >ask.cedar
    refused_as "deny capability outside_scope" --grant network=other.test:9
    refused_as "deny policy policy_no_permit" --grant network=mock.test:9 --policy port.cedar
    refused_as "require_approval proof approval_required" --grant network=mock.test:9 --policy ask.cedar
    refused_as "rate_limit quota connections_quota" --grant network=mock.test:9 --quota connections=0
}

@test "a bad answer or proxy refuses the launch" {
    refuses "--resolve mock.test" NAME=ADDRESS -- agent --resolve mock.test -- true
    refuses "--upstream-proxy" "http://" -- agent --upstream-proxy socks5://u:hunter2@127.0.0.1:9 --evidence ev -- true
    run ! grep -r hunter2 ev
}

@test "a config that holds the proxy's password is out of the agent's reach" {
    mkdir W
    echo '{"upstream-proxy": "http://u:hunter2@127.0.0.1:9"}' >W/config.json
    run -1 agent --config W/config.json --grant filesystem=W:/w -- cat /w/config.json
    contains "$output" "Permission denied"
    run -1 agent --config W/config.json --upstream-proxy http://127.0.0.1:9 --grant filesystem=W:/w -- cat /w/config.json
}

@test "a loopback mock is reached where a grant gives its address and port" {
    needs_mocks
    run -0 agent --grant "network=127.0.0.1:$PLAIN" --evidence ev -- wget -qO- "http://127.0.0.1:$PLAIN/page"
    equals "$output" "hello /page"
    equals "$(decisions)" "allow allowed 127.0.0.1"
    equals "$(receipts ev 'select(.decision_seq) | .bytes_sent > 0 and .bytes_received > 0')" true
    ended_as ev "exited 0 exited"
}

@test "a held connection goes on once it is approved" {
    needs_mocks
    echo '@approval("ask") permit (principal, action, resource);' >ask.cedar
    start "${MOCK[@]:0:4}" --policy ask.cedar --approval-wait 2m -- \
        sh -c "echo ready; wget -qO- http://mock.test:$PLAIN/page"
    eventually grep -q approval_code ev/receipts.jsonl
    rvm allow-once "$(receipts ev '.approval_code // empty')" --yes
    exits_with 0
    contains "$(<out)" "hello /page"
    equals "$(decisions)" $'require_approval proof approval_required\nallow allowed 127.0.0.1'
}

@test "a held connection that the agent gave up does not spend the approval" {
    needs_mocks
    echo '@approval("ask") permit (principal, action, resource);' >ask.cedar
    start "${MOCK[@]:0:4}" --policy ask.cedar --approval-wait 2m -- sh -c "echo ready
        wget -qO- http://mock.test:$PLAIN/first & read -r _; kill -9 \$!; wait; echo gave up
        read -r _; wget -qO- http://mock.test:$PLAIN/second"
    eventually grep -q approval_code ev/receipts.jsonl
    echo >&7
    eventually grep -q "gave up" out
    rvm allow-once "$(receipts ev '.approval_code // empty')" --yes
    sleep 0.3 # in which a request that was still held would take it
    echo >&7
    exits_with 0
    contains "$(<out)" "hello /second"
}

@test "frames pass both ways after a WebSocket upgrade" {
    needs_mocks
    upgrade='GET / HTTP/1.1\r\nHost: mock.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n'
    upgrade+='Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n'
    start "${MOCK[@]:0:4}" -- sh -c "echo ready; nc mock.test $PLAIN"
    printf '%b' "$upgrade" >&7
    eventually grep -q 's3pPLMBiTxaQ9kYGzzhZRbK+xOo=' out
    printf '\x81\x84    PING' >&7 # under a mask of four spaces
    exits_with 0
    equals "$(tail -c 6 out)" $'\x81\x04ping'
}

@test "TLS 1.2, TLS 1.3 with a retry, and a hello in several records all pass" {
    needs_mocks
    run -0 s_client -tls1_2
    contains "$output" "hello /page"
    run -0 s_client -tls1_3 -msg -max_send_frag 512 -alpn "$(printf '%0200d,' 1 2 3)http/1.1"
    contains "$output" "hello /page"
    equals "$(grep -c '>>>.*ClientHello' <<<"$output")" 2
    equals "$(decisions)" "allow allowed 127.0.0.1"
    equals "$(receipts ev 'select(.decision_seq).tls')" true
}

@test "a hello for another host, or for none, is cut before the server sees a byte" {
    needs_mocks
    run ! s_client -noservername
    equals "$(decisions | tail -1)" "deny capability server_name no_name"
    rm -r ev
    run ! tls_agent "${MOCK[@]}" -- curl -sk --connect-to "::mock.test:$SECURE" https://other.test/
    equals "$(decisions | tail -1)" "deny capability server_name other_name"
    equals "$(receipts ev 'select(.check) | "\(.resource) \(.server_name)"')" "mock.test:$SECURE other.test"
    equals "$(receipts ev 'select(.decision_seq) | "\(.ended) \(.bytes_sent)"')" "refused 0"
    equals "$(<"$FIXTURES/log")" ""
}

@test "the proxy gets the name and the password, and the evidence only the proxy" {
    needs_mocks
    run -0 tls_agent --grant "network=mock.test:$SECURE" --resolve given.test=::1 --evidence ev \
        --upstream-proxy "http://user:hunter%32@127.0.0.1:$PROXY" -- \
        curl -sS --cacert /trust/mock.pem "https://mock.test:$SECURE/page"
    equals "$output" "hello /page"
    equals "$(head -1 "$FIXTURES/log")" "CONNECT mock.test:$SECURE as user:hunter2"
    equals "$(receipts ev 'select(.tool_name) | "\(.resolver) \(.proxy) \(.ip)"')" "proxy 127.0.0.1:$PROXY null"
    equals "$(jq -c '.grants.services | [.resolve, .upstream_proxy]' ev/launch.json)" \
        "[{\"given.test:*\":[\"::1\"]},\"127.0.0.1:$PROXY\"]"
    run ! grep -r -e hunter -e "$(printf user:hunter2 | base64)" ev
}
