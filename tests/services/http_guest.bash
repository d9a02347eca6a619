# BusyBox in a real guest, which speaks HTTP to the mock of model_server.bash.
# shellcheck disable=SC2016,SC2034 # jq expands these; the suites read the variables

load "${BASH_SOURCE[0]%/*}/../run/common"
load "${BASH_SOURCE[0]%/*}/model_server"

CHAT='{"model":"small","messages":[]}'
SLOW='{"model":"slow","stream":true,"max_tokens":500}'

setup_file() {
    make_agent
    rvm create a.rvf --force --root root --cap filesystem --cap model --cap network -- /bin/busybox >/dev/null
    command -v node >/dev/null || return 0
    start_model_server
    configure
}

teardown_file() {
    stop_model_server
}

setup() {
    needs_machine
    enter_test
    needs_model_server
    cp "$FIXTURES/config.json" .
    MODEL=(--config config.json --grant model=m)
    SERVICE=(--config config.json --grant "network=127.0.0.1:$PORT")
}

# request METHOD PATH [BODY [HEADER...]]
request() {
    local body=${3:-}
    printf '%s\r\n' "$1 $2 HTTP/1.1" "Host: guest" "${@:4}" "Content-Length: ${#body}" ""
    printf %s "$body"
}

chat() {
    request POST /v1/chat/completions "${1:-$CHAT}" "${@:2}"
}

# send NAME OPTION...: sends its input on one connection, and leaves the replies in `replies`.
send() {
    rm -rf ev
    agent --evidence ev --timeout 2m "${@:2}" -- nc "$1.rvm.internal" 80 2>err | tr -d '\r' >replies
}

to_model() {
    send m.model "${MODEL[@]}" "$@"
}

to_service() {
    send s.service "${SERVICE[@]}" "$@"
}

statuses() {
    grep -ao '^HTTP/1.1 [0-9]*' replies | cut -d' ' -f2 | xargs
}

# The bodies of the replies, out of their chunks and without line ends.
bodies() {
    grep -av '^HTTP/1.1 \|^[a-z-]*: \|^[0-9a-f]*$' replies | tr -d '\n'
}

errors() {
    grep -a '^{"error"' replies | jq --raw-output ".error | $1"
}

# refused STATUS DECISION: the guest was told, the receipt agrees, and the server saw nothing.
refused() {
    equals "$(statuses) $(decisions)" "$1 $2"
    local decision check reason member
    read -r _ decision check reason <<<"$2"
    for member in decision check reason; do
        contains "$(<replies)" "\"$member\":\"${!member}\""
    done
    equals "$(<"$MOCK/requests")" ""
}
