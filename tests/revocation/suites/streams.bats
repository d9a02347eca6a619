# Once `rvm revoke` returns, or a grant expires, nothing more passes: not even what was buffered.

# The guest's shell expands these.
# shellcheck disable=SC2016,SC2028,SC2034

load ../../services/peers

INITIALIZE='{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}'
PADDING='head -c 900000 /dev/zero | tr "\0" x'

setup_file() {
    make_peers
}

setup() {
    enter_peers
    mkdir W
}

serve() {
    python3 -I "$RVM_SOURCE/tests/revocation/stream_server.py" 3>&- &
    PID['server']=$!
    eventually test -s port
    PORT=$(<port)
    jq --null-input --arg url "http://127.0.0.1:$PORT" '{models: {m: {url: $url}}, mcp: {far: {url: $url}}}' >config.json
}

# post BODY_COMMAND: a command that sends a chat to the model m, and prints the reply.
post() {
    echo "{ $1; } >/tmp/body; { printf 'POST /v1/chat/completions HTTP/1.1\r\nHost: m\r\nContent-Length: %s\r\n\r\n' \$(wc -c </tmp/body); cat /tmp/body; sleep 1000; } | nc m.model.rvm.internal 80"
}

# leaks_nothing NAME CAP: once the stream is stuck in the host's buffers, revokes it.
leaks_nothing() {
    eventually test -s stalled
    rvm revoke "$1" "$2"
    touch cut
    eventually test -s leaked
    equals "$(<leaked)" 0
    rm stalled cut leaked
}

outcome() {
    receipts "$1.ev" "select(.type == \"rvm:outcome\") | $2" | tail -n 1
}

# stands_still FILE: a round trip through the guest later, it has not grown.
stands_still() {
    local size
    size=$(stat -c %s "$1")
    at A 'sleep 0.1'
    equals "$(stat -c %s "$1")" "$size"
}

@test "a file that is being written or read stops, in a partition that has no name too" {
    start --grant filesystem=W:/w:rw -- sh -c '
        echo start >/w/log; exec 5</w/log; yes >>/w/log 2>/dev/null & echo ready; wait; ! head -c 1 <&5'
    PID['unnamed']=$SUPERVISOR
    eventually grep -q y W/log
    rvm revoke "$(receipts ev 'select(.seq == 0).partition')" "filesystem=$(realpath W):/w:rw"
    size=$(stat -c %s W/log)
    exits_with 0
    equals "$(stat -c %s W/log)" "$size"
    equals "$(receipts ev 'select(.decision == "deny") | "\(.tool_name) \(.reason)"' | sort -u | xargs)" \
        "fs.read revoked fs.write revoked"
}

@test "what a tunnel had yet to send is dropped: open, closed by the agent, delegated, or by its address" {
    serve
    boot A B --grant "network=far.localhost:$PORT"
    boot B A
    local near="network=127.0.0.1:$PORT"
    rvm grant A "$near"
    at A "yes | nc 127.0.0.1 $PORT &"
    leaks_nothing A "$near"
    equals "$(outcome A .ended)" capability_ended

    rvm grant A "$near"
    at A "yes | nc far.localhost $PORT &"
    leaks_nothing A "$near"

    rvm grant A "$near"
    at A "rvm-cap delegate B $near"
    at B "yes | nc 127.0.0.1 $PORT &"
    leaks_nothing A "$near"

    rvm grant A "$near"
    at A "nc 127.0.0.1 $PORT -e sh -c 'yes | head -c 30000'"
    eventually test -s stalled
    eventually is_last_outcome A bytes_sent 30000
    leaks_nothing A "$near"
    quit A B
}

is_last_outcome() {
    [[ $(outcome "$1" ".$2") == "$3" ]]
}

@test "a tunnel and a model's reply bring in no more than their receipts said when revoke returned" {
    serve
    boot A "" --config config.json --grant "network=127.0.0.1:$PORT" --grant model=m
    at A "{ echo flood; sleep 1000; } | { nc 127.0.0.1 $PORT >/tmp/got; touch /tmp/over; } &"
    at A 'until [ -s /tmp/got ]; do sleep 0.01; done'
    rvm revoke A g1
    passed=$(outcome A .bytes_received)
    at A 'until [ -e /tmp/over ]; do sleep 0.01; done; rm /tmp/over'
    (($(at A 'wc -c </tmp/got') <= passed))

    at A "{ $(post 'echo "{\"model\":\"a\"}"') >/tmp/reply & }; until grep -qs ^y /tmp/reply; do sleep 0.01; done"
    rvm revoke A model=m
    passed=$(outcome A .bytes_received)
    at A 'while pidof nc; do sleep 0.01; done' >/dev/null
    (($(at A 'grep -c "^y$" /tmp/reply') * 2 <= passed))
    quit A
}

@test "a request to a model or an MCP server that is on its way out is dropped" {
    serve
    boot A "" --config config.json --grant model=m --grant mcp=far
    at A "{ $(post "printf '{\"model\":\"a\",\"x\":\"'; $PADDING; echo '\"}'") & }"
    leaks_nothing A model=m

    at A "{ echo '$INITIALIZE'; printf '%s' '{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/call\",\"params\":{\"name\":\"t\",\"arguments\":{\"x\":\"'
        $PADDING; echo '\"}}}'; sleep 1000; } | rvm-cap mcp far >/dev/null &"
    leaks_nothing A mcp=far
    quit A
}

@test "a host command or MCP server is dead when revoke returns, for its own grant or its folder's" {
    jq --null-input '{mcp: {near: {command: ["sh", "-c", "while :; do echo y >>server; done"], working_dir: "/w"}}}' >config.json
    boot A "" --config config.json --grant filesystem=W:/w:rw --grant process=sh --grant mcp=near --workdir /w
    local loop='while :; do echo y; echo y >>$0; done'
    at A "rvm-cap exec sh -c '$loop' first >/dev/null &"
    at A "{ echo '$INITIALIZE'; sleep 1000; } | rvm-cap mcp near >/dev/null &"
    eventually test -s W/first -a -s W/server
    rvm revoke A process=sh
    stands_still W/first
    rvm revoke A mcp=near
    stands_still W/server

    rvm grant A process=sh
    at A "rvm-cap exec sh -c '$loop' second >/dev/null &"
    eventually test -s W/second
    rvm revoke A filesystem=/w
    stands_still W/second
    quit A
}

@test "expiry cuts a stream that is stuck, with all that was derived, and leaves a receipt" {
    serve
    boot A B
    boot B A
    # A slow machine may need more than one try to get the stream going in time.
    for lifetime in 1s 4s 30s; do
        id=$(rvm grant A "network=127.0.0.1:$PORT" --expires "$lifetime")
        derived=$(at A "rvm-cap delegate B network=127.0.0.1:$PORT") && at B "yes | nc 127.0.0.1 $PORT &"
        eventually has_ended A "$id" expired
        [[ ! -s stalled ]] || break
    done
    eventually is_last_outcome A ended capability_ended
    touch cut
    eventually test -s leaked
    equals "$(<leaked)" 0
    [[ -n $(receipts A.ev "select(.event == \"capability_ended\" and .capability_id == \"$derived\")") ]]
    equals "$(rvm revoke A --list | grep -c network)" 0
    quit A B
}
