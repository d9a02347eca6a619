# The mcp service, with a scripted server in the host's jail. work/log holds all that it read.

load mcp

setup_file() {
    make_mcp_agent
}

setup() {
    needs_machine
    enter_test
    mkdir work
    configure '{}'
}

# configure MORE_MEMBERS
configure() {
    jq -n --arg program "$PROGRAMS/mcp_server.sh" --arg log "$PWD/work/log" --argjson more "$1" \
        '{mcp: {tools: ({command: $program, args: [$log]} + $more)}}' >config.json
}

calls_heard() {
    grep -c tools/call work/log || true
}

@test "an allowed call reaches the server as it was judged, and leaves a decision and an outcome" {
    local arguments='{"z":[1.10,9007199254740993],"path":"/srv/a"}'
    permit 'resource.name == "read" && resource.getTag("path") like "/srv/*"'
    talk --policy policy.cedar -- \
        "$(request 12345678901234567890 tools/call \
            '{ "name": "r\u0065ad", "Name": "erase", "task": {}, "_meta": {"a": "a-note"}, "arguments": '"$arguments}")"
    contains "$(<out)" '{"jsonrpc":"2.0","id":12345678901234567890,"result":{"content":[{"type":"text","text":"done"}]}}'
    equals "$(tail -n 1 work/log)" \
        '{"jsonrpc":"2.0","method":"tools/call","params":{"name":"read","arguments":'"$arguments"'},"id":2}'
    lines_are "$(decisions)" "start * ok allowed" "call read ok allowed"
    equals "$(receipts ev 'select(.operation == "start") | "\(.server) \(.sha256)"')" \
        "tools $(sha256sum <"$PROGRAMS/mcp_server.sh" | cut -c1-64)"
    equals "$(outcome start '"\(.ended)"') $(outcome call '[.is_error, .result_bytes]')" "closed [false,43]"

    local salt
    salt=$(receipts ev '.arguments.salt // empty' | sed 's/../\\x&/g')
    equals "$(receipts ev '.arguments.sha256 // empty')" \
        "$(printf '%b%s' "$salt" '{"path":"/srv/a","z":[1.1,9007199254740993]}' | sha256sum | cut -c1-64)"
    run -1 grep -e /srv/a -e '"done"' ev/receipts.jsonl
    run -1 grep a-note work/log
}

@test "a tool's own error is recorded as one" {
    talk -- "$(call 1 fail)"
    equals "$(reply 1 .result.isError) $(outcome call .is_error)" "true true"
}

@test "capability: a server that is configured but not granted is refused" {
    run ! agent --config config.json --evidence ev -- sh -c 'rvm-cap mcp tools </dev/null'
    contains "$output" not_granted
    equals "$(decisions)" "start * capability not_granted"
}

@test "capability: a program that is not the pinned one never starts" {
    configure "{\"sha256\": \"$(printf '%064d' 0)\"}"
    talk --
    equals "$(reply '"first"' .error.data.reason) $(decisions)" \
        "digest_mismatch start * capability digest_mismatch"
    [[ ! -e work/log ]]

    configure "{\"sha256\": \"$(sha256sum <"$PROGRAMS/mcp_server.sh" | cut -c1-64)\"}"
    talk --
    equals "$(decisions)" "start * ok allowed"
}

@test "capability: a revocation ends the session and its open call, and refuses the next" {
    # shellcheck disable=SC2016 # for the guest's shell
    start --config config.json --grant mcp=tools --grant filesystem=work:/work:rw --name worker \
        -- sh -c 'echo ready; (echo "$0"; echo "$1") | rvm-cap mcp tools; rvm-cap mcp tools; true' \
        "$INITIALIZE" "$(call 1 deafen)"
    eventually grep -qs deafen work/log
    rvm revoke worker mcp=tools
    exits_with 0
    contains "$(<err)" "capability check (revoked)"
    lines_are "$(decisions)" "start * ok allowed" "call deafen ok allowed" "start * capability revoked"
    equals "$(outcome call .error) $(outcome start .ended)" "revoked revoked"
}

@test "policy: a refusal is a tool's error that says why, and the session goes on" {
    permit 'resource.hasTag("path") && resource.getTag("path") like "/srv/*"'
    talk --policy policy.cedar -- "$(call 1 read '{"path":"/etc/passwd"}')" \
        "$(call 2 read '{"path":"/srv/a","PATH":"/etc/passwd"}')" "$(call 3 read '{"path":"/srv/a"}')"
    equals "$(reply 1 '.result | [.isError, ._meta["rvm/refusal"]]')" \
        '[true,{"decision":"deny","check":"policy","reason":"policy_no_permit"}]'
    contains "$(reply 1 '.result.content[0].text')" "refused by the policy check"
    lines_are "$(decisions)" "start * ok allowed" "call read policy policy_no_permit" \
        "call read capability tool_arguments" "call read ok allowed"
    equals "$(calls_heard)" 1
}

@test "policy: one that permits no tool of the server starts nothing" {
    permit 'resource.server == "other"'
    talk --policy policy.cedar -- "$(call 1 read)"
    equals "$(reply '"first"' .error.data.check) $(reply 1 .error.code)" "policy -32600"
    equals "$(decisions)" "start * policy policy_no_permit"
    [[ ! -e work/log ]]
}

@test "proof: an approval lets through that one call, once" {
    permit true '@approval("ask")'
    begin --policy policy.cedar
    ask 1 "$(call 1 erase '{"n":9007199254740993}')"
    rvm allow-once "$(reply 1 '.result._meta["rvm/refusal"].approval_code')" --yes >shown 2>&1
    contains "$(<shown)" 9007199254740993
    ask 2 "$(call 2 erase '{"n":9007199254740992}')"
    ask 3 "$(call 3 erase '{"n":9007199254740993}')"
    ask 4 "$(call 4 erase '{"n":9007199254740993}')"
    conclude
    local refused="call erase proof approval_required"
    lines_are "$(decisions)" "start * ok allowed" "$refused" "$refused" "call erase ok allowed" "$refused"
    equals "$(calls_heard)" 1
}

@test "proof: a held call goes on when it is approved" {
    permit true '@approval("ask")'
    begin --policy policy.cedar --approval-wait 2m
    printf '%s\n' "$(call 1 erase)" >&7
    eventually grep -q allow-once err
    equals "$(calls_heard)" 0
    rvm allow-once "$(receipts ev '.approval_code // empty')" --yes >/dev/null 2>&1
    conclude
    equals "$(reply 1 '.result.content[0].text')" "done"
}

@test "quota: the start and each call are actions" {
    talk --quota actions=2 -- "$(call 1 read)" "$(call 2 read)"
    equals "$(reply 2 '.result._meta["rvm/refusal"].decision')" rate_limit
    lines_are "$(decisions)" "start * ok allowed" "call read ok allowed" "call read quota actions_quota"
    equals "$(calls_heard)" 1
}

@test "the suggested policy allows the run again, and no other tool" {
    talk -- "$(call 1 read)"
    rvm policy suggest ev >policy.cedar
    talk --policy policy.cedar -- "$(call 1 read)" "$(call 2 erase)"
    lines_are "$(decisions)" "start * ok allowed" "call read ok allowed" "call erase policy policy_no_permit"
}

@test "each page of the list shows only what could be allowed" {
    permit 'resource.name == "read" && resource.hasTag("path")'
    permit 'resource.name == "erase"' '@approval("ask")'
    begin --policy policy.cedar
    ask 1 "$(request 1 tools/list '{}')"
    ask 2 "$(request 2 tools/list '{"cursor":"two"}')"
    ask 3 "$(request 3 tools/list '{"cursor":"a-note"}')"
    conclude
    equals "$(reply 1 .result)" '{"tools":[{"name":"read"}],"nextCursor":"two"}'
    equals "$(reply 2 .result) $(reply 3 .error.code)" '{"tools":[{"name":"erase"}]} -32602'
    lines_are "$(decisions)" "start * ok allowed" "list * ok allowed" "list * ok allowed"
}

@test "only tools are negotiated, and no other method passes either way" {
    talk -- "$(request 1 resources/read '{"uri":"file:///etc/passwd"}')" "$(request 2 ping '{}')" \
        '{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}' \
        '{"jsonrpc":"2.0","id":"r","result":{"roots":[{"uri":"file:///"}]}}' "$INITIALIZE" \
        "$(request 3 tools/call '{"name":"chat","_meta":{"progressToken":"mine"}}')"
    lines_are "$(reply '"first"' '.result.capabilities // .error.code')" '{"tools":{"listChanged":true}}' -32600
    equals "$(reply 1 .error.code) $(reply 2 .result)" "-32601 {}"
    lines_are "$(jq -c 'select(.method) | [.method, .params.progressToken]' out)" \
        '["notifications/tools/list_changed",null]' '["notifications/progress","mine"]'
    equals "$(wc -l <out)" 7
    lines_are "$(jq -c '.method // [.id, .error.code]' work/log)" '"initialize"' \
        '"notifications/initialized"' '"tools/call"' '["r",-32601]' '["s",-32601]' '["p",null]'
    equals "$(head -n 1 work/log | jq -c .params.capabilities)" "{}"
}

@test "batches, notifications, repeated ids and ambiguous JSON get no call through" {
    talk -- "$(call 1 hang)" "$(call 1.0 erase)" "[$(call 2 erase)]" "$(call null erase)" \
        '{"jsonrpc":"2.0","method":"tools/call","params":{"name":"erase"}}' \
        "$(request 3 tools/call '{"name":"read","name":"erase"}')" "$(call 4 read)$(call 5 erase)" \
        "$(call 6 'read\u0000erase')" "$(call 7 erase '[]')" \
        "$(call 8 erase "{\"a\":\"$(head -c 4200000 /dev/zero | tr '\0' x)\"}")" \
        '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,"reason":"a-note"}}' \
        "$(call 9 read)"
    lines_are "$(jq -c 'select(.error) | [.id, .error.code]' out)" '[null,-32600]' '[null,-32600]' \
        '[null,-32600]' '[null,-32700]' '[null,-32700]' '[6,-32602]' '[7,-32602]' '[null,-32600]'
    lines_are "$(decisions)" "start * ok allowed" "call hang ok allowed" "call read ok allowed"
    lines_are "$(outcome call .error)" cancelled null
    contains "$(<work/log)" '"notifications/cancelled","params":{"requestId":2}}'
    run -1 grep erase work/log
}

@test "more calls than may be outstanding wait their turn, and large results arrive whole" {
    local calls
    mapfile -t calls < <(for i in {1..70}; do call "$i" read && echo; done)
    talk -- "$(call 71 large)" "$(call 72 large)" "${calls[@]}"
    equals "$(grep -c '"done"' out) $(reply 72 '.result.text | length')" "70 600000"
}

@test "a result keeps its numbers, and what is not text in it is replaced" {
    talk -- "$(call 1 binary)"
    contains "$(<out)" '{"text":"a�b�c😀\\u0000","n":[1.10,12345678901234567890123]}'
}

@test "a server that dies fails its calls, and only the operator sees its last words" {
    talk -- "$(call 1 die)"
    equals "$(reply 1 .error.data.error) $(outcome call .error)" "server_ended server_ended"
    equals "$(outcome start '[.ended, .exit_code, .stderr_bytes]')" '["server_ended",3,16]'
    lines_are "$(<err)" "rvm: MCP server tools: it exited with the status 3" \
        'rvm: MCP server tools: last \x1b[31mwords'
    run -1 grep words out ev/receipts.jsonl
}

@test "a server that does not answer runs out of time" {
    jq -n '{mcp: {tools: {command: ["sleep", "600"], start_timeout_seconds: 0.1}}}' >config.json
    talk --
    equals "$(reply '"first"' .error.data.error) $(outcome start .ended)" "timeout timeout"

    configure '{"timeout_seconds": 0.1}'
    begin
    ask 1 "$(call 1 hang)"
    eventually grep -q notifications/cancelled work/log
    conclude
    equals "$(reply 1 .error.data.error) $(outcome call .error)" "timeout timeout"
}

@test "a server that floods, or whose message is too large or ambiguous, is stopped" {
    local each
    for each in flood:flood rant:flood huge:bad_message ambiguous:bad_message; do
        talk -- "$(call 1 "${each%:*}")"
        equals "$each $(reply 1 .error.data.error) $(outcome start .ended)" "$each ${each#*:} ${each#*:}"
    done
}

@test "a server that wants an unknown version of the protocol is not used" {
    configure '{"env": {"VERSION": "2099-01-01"}}'
    talk --
    equals "$(reply '"first"' .error.data.error)" bad_message
}

@test "a call that is open when the run ends gets its outcome, and the server is gone" {
    begin
    printf '%s\n' "$(call 1 deafen)" >&7
    eventually grep -q deafen work/log
    kill -TERM "$SUPERVISOR"
    exits_with 143
    equals "$(outcome call .error) $(outcome start .ended)" "closed closed"
    equals "$(find /proc/[0-9]*/cwd -maxdepth 0 -lname "$RVM_HOME/*" 2>/dev/null)" ""
}

@test "a server has a bounded number of sessions" {
    # shellcheck disable=SC2016 # for the guest's shell
    run -0 agent --config config.json --grant mcp=tools --grant filesystem=work:/work:rw --evidence ev \
        -- sh -c 'for i in 1 2 3 4 5 6 7 8 9; do
                (echo "$0"; /bin/busybox sleep 600) | rvm-cap mcp tools &
            done | /bin/busybox head -n 9 >/tmp/out &
            until [ "$(/bin/busybox grep -c . /tmp/out)" = 9 ]; do /bin/busybox usleep 20000; done 2>/dev/null
            /bin/busybox cat /tmp/out' "$INITIALIZE"
    contains "$output" "this server has 8 sessions already"
    equals "$(decisions | uniq -c | xargs)" "8 start * ok allowed"
}

@test "only a session may send large messages, and a program's are not net-bytes" {
    local large opening=$INITIALIZE
    large=$(call 1 read "{\"text\":\"$(printf %070000d 0)\"}")
    INITIALIZE=$large talk --quota net-bytes=0 -- "$opening" "$large"
    equals "$(reply null .error.message)" "the message is over 64 KiB"
    equals "$(reply 1 '.result.content[0].text')" "done"
}

# misconfigured ENTRY PART...
misconfigured() {
    echo "{\"mcp\": {\"tools\": $1}}" >config.json
    refuses "${@:2}" -- agent --config config.json --grant mcp=tools -- true
}

@test "a fault in the config refuses the launch" {
    misconfigured '{"command": "cat", "arg": []}' "mcp.tools" "did you mean 'args'"
    misconfigured '{"url": "http://127.0.0.1:1/", "env": {}}' "unknown key 'env'"
    misconfigured '{"url": "http://127.0.0.1:1/", "type": "sse"}' "Streamable HTTP"
    misconfigured '{"url": "http://127.0.0.1:1/", "command": "cat"}' "either 'command' or 'url'"
    misconfigured '{"command": []}' "'command' must be"
    misconfigured '{"command": "no-such-program"}' no-such-program
    misconfigured '{"command": "cat", "env": {"API_TOKEN": "x"}}' allow_secret_env
    refuses "did you mean 'tools'" -- agent --config config.json --grant mcp=tool -- true
    refuses "--config" -- agent --grant mcp=tools -- true
}
