# What the suites of the mcp service share. The client is this shell, through `rvm-cap mcp`.

load "${BASH_SOURCE[0]%/*}/../run/common"

export PROGRAMS=$RVM_SOURCE/tests/services/programs
INITIALIZE='{"jsonrpc":"2.0","id":"first","method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{"roots":{},"sampling":{}},"clientInfo":{"name":"a-note","version":"1"}}}'

make_mcp_agent() {
    make_agent
    rvm create a.rvf --force --root root --cap filesystem --cap mcp -- /bin/busybox >/dev/null
}

# request ID METHOD PARAMS
request() {
    printf '{"jsonrpc":"2.0","id":%s,"method":"%s","params":%s}' "$@"
}

# call ID TOOL [ARGUMENTS]
call() {
    request "$1" tools/call "{\"name\":\"$2\"${3:+,\"arguments\":$3}}"
}

# talk OPTION... -- LINE...: one session with the server `tools`, whose replies go to the file out.
talk() {
    local options=()
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    rm -rf ev
    printf '%s\n' "$INITIALIZE" "${@:2}" |
        agent --config config.json --grant mcp=tools --grant filesystem=work:/work:rw --evidence ev \
            --timeout 2m "${options[@]}" -- sh -c 'rvm-cap mcp tools' >out 2>err
    rvm witness verify ev --key "$HOST_KEY" >/dev/null
}

# begin OPTION...: such a session, left open once it is initialized.
begin() {
    rm -rf ev out
    start --config config.json --grant mcp=tools --grant filesystem=work:/work:rw "$@" \
        -- sh -c 'echo \"ready\"; rvm-cap mcp tools; echo \"closed\"'
    ask '"first"' "$INITIALIZE"
}

# ask ID LINE: waits for the reply.
ask() {
    echo "$2" >&7
    eventually grep -q "\"id\":$1," out
}

# Ends the input of what `begin` began, and waits for the run.
conclude() {
    exec 7>&-
    exits_with 0
}

# reply ID FILTER
reply() {
    jq --raw-output --compact-output "objects | select(has(\"id\") and .id == $1) | $2" out
}

decisions() {
    receipts ev 'select(.tool_name == "mcp.call") | "\(.operation) \(.resource) \(.check // "ok") \(.reason)"'
}

# outcome OPERATION FILTER: of each such decision that has one.
outcome() {
    jq --slurp --raw-output --compact-output --arg name "$1" '[.[].payload] as $all | $all[]
        | select(.type == "rvm:outcome" and $all[.decision_seq].operation == $name) | '"$2" \
        ev/receipts.jsonl
}

# permit CONDITION [ANNOTATION]
permit() {
    echo "${2:-} permit (principal, action == Action::\"mcp.call\", resource) when { $1 };" >>policy.cedar
}

# lines_are TEXT LINE...
lines_are() {
    equals "$1" "$(printf '%s\n' "${@:2}")"
}
