# The mcp service between the official SDK's client and servers.
# shellcheck shell=bats # not named .bats, which would put it among the quick suites

load ../services/mcp
load ../images/bases

setup_file() {
    export MODULES=$RVM_SOURCE/tests/peers/node_modules
    make_mcp_agent
    [[ -d $MODULES ]] && command -v node >/dev/null || return 0
    env -i PATH="$PATH" NODE_PATH="$MODULES" node "$PROGRAMS/mcp_http_server.js" >>remote.log 3>&- &
    export REMOTE=$!
    eventually grep -q . remote.log
    PORT=$(<remote.log)
    export PORT
}

teardown_file() {
    [[ -z ${REMOTE:-} ]] || kill "$REMOTE"
}

setup() {
    needs_machine
    needs_peers
    enter_test
    mkdir work
    echo sesame-0123456789 >secret
    : >"$FIXTURES/remote.log"
}

# remote PATH [MORE_MEMBERS]
remote() {
    echo "{\"mcp\": {\"tools\": {\"url\": \"http://127.0.0.1:$PORT$1\"${2-, \"secret_file\": \"secret\"}}}}" >config.json
}

@test "the official client uses server-filesystem, within its policy and its jail" {
    needs_debian
    install_base node
    # The server is told that it may use `outside`, which is not granted.
    mkdir -p work/notes outside
    echo hello >work/notes/a.txt
    echo private | tee work/b.txt >outside/c.txt
    jq -n --arg node "$(realpath "$(command -v node)")" --arg modules "$(realpath "$MODULES")" --arg here "$PWD" \
        '{mcp: {files: {type: "stdio", command: $node, read_paths: [$modules], args:
            [$modules + "/@modelcontextprotocol/server-filesystem/dist/index.js",
            $here + "/work", $here + "/outside"]}}}' >config.json
    echo 'permit (principal, action, resource is File);' >policy.cedar
    permit '["read_text_file", "list_allowed_directories"].contains(resource.name)'
    permit 'resource.name == "write_file" && resource.getTag("path") like "*/notes/*"'
    permit 'resource.name == "read_multiple_files" && resource.getTag("paths#prefix") like "*/notes/*"'

    rvm create client.rvf --quiet --key-file "$FIXTURES/rvforge-publisher.key" --base node --cap mcp \
        --cap filesystem --add "$PROGRAMS:/app" -- node /app/mcp_client.js
    run -0 --separate-stderr rvm run client.rvf --key "$PUB" --evidence ev --timeout 5m \
        --config config.json --policy policy.cedar --no-pack hard-links --grant mcp=files \
        --grant filesystem=work:/work:rw --grant "filesystem=$MODULES:/app/node_modules" -- files \
        read_text_file "{\"path\": \"$PWD/work/notes/a.txt\", \"head\": 1}" \
        write_file "{\"path\": \"$PWD/work/notes/new.txt\", \"content\": \"written\"}" \
        write_file "{\"path\": \"$PWD/work/b.txt\", \"content\": \"written\"}" \
        read_multiple_files "{\"paths\": [\"$PWD/work/notes/a.txt\", \"$PWD/work/b.txt\"]}" \
        read_text_file "{\"path\": \"$PWD/outside/c.txt\"}" list_allowed_directories '{}'
    equals "${lines[0]}" "list_allowed_directories read_multiple_files read_text_file write_file"
    equals "${lines[1]}" 'ok: "hello"'
    contains "${lines[3]}" 'error: "rvm: refused by the policy check'
    contains "${lines[4]}" 'error: "rvm: refused by the policy check'
    contains "${lines[5]}" 'error: "EACCES'
    equals "${lines[6]}" "ok: \"Allowed directories:\\n$PWD/work\\n$PWD/outside\""
    equals "$(cat work/notes/new.txt work/b.txt)" writtenprivate
    equals "$(outcome call .is_error | xargs)" "false false true false"
    rvm witness verify ev --key "$HOST_KEY"
}

@test "a server at a URL gets the secret and its session, in events or in JSON" {
    permit 'resource.name == "whoami"'
    for path in /json /events; do
        remote "$path"
        : >"$FIXTURES/remote.log"
        talk --policy policy.cedar -- "$(request 1 tools/list '{}')" "$(call 2 erase)" \
            "$(request 3 tools/call '{"name":"whoami","_meta":{"progressToken":7}}')"
        equals "$(reply 1 '[.result.tools[].name]') $(reply 2 .result.isError)" '["whoami"] true'
        contains "$(reply 3 '.result.content[0].text')" "Bearer "
        run -1 grep -r sesame out err ev
        eventually grep -q DELETE "$FIXTURES/remote.log"
        lines_are "$(uniq -c "$FIXTURES/remote.log" | tr -s ' ')" " 1 POST none none" \
            " 3 POST session 2025-06-18" " 1 DELETE session 2025-06-18"
    done
    equals "$(jq -c '.params // empty' out)" '{"progress":1,"progressToken":7}'
}

@test "what passes to and from a URL counts toward net-bytes, and only what does not fit fails" {
    remote /json
    talk --quota net-bytes=4K -- "$(call 1 erase "{\"text\":\"$(printf %05000d 0)\"}")" "$(call 2 erase)"
    equals "$(reply 1 .error.data.error) $(reply 2 '.result.content[0].text')" "net_bytes_quota erased"
    lines_are "$(decisions)" "start * ok allowed" "call erase ok allowed" \
        "send * quota net_bytes_quota" "call erase ok allowed"
    equals "$(grep -c POST "$FIXTURES/remote.log")" 3

    talk --quota "net-bytes=$(outcome start '.bytes_sent + .bytes_received - 1')" -- "$(call 2 erase)"
    equals "$(reply 2 .error.data.error) $(outcome call .error)" "net_bytes_quota net_bytes_quota"
    equals "$(decisions | tail -n 1)" "receive * quota net_bytes_quota"

    : >"$FIXTURES/remote.log"
    talk --quota net-bytes=0 --
    equals "$(outcome start .ended) $(<"$FIXTURES/remote.log")" "net_bytes_quota "
}

@test "a call that a server at a URL does not answer runs out of time" {
    remote /events ', "secret_file": "secret", "timeout_seconds": 0.1'
    talk -- "$(call 1 hang)"
    equals "$(reply 1 .error.data.error) $(outcome start .ended)" "timeout closed"
}

@test "a policy that permits no tool sends nothing to the URL" {
    remote /events
    permit false
    talk --policy policy.cedar --
    equals "$(decisions)" "start * policy policy_no_permit"
    equals "$(<"$FIXTURES/remote.log")" ""
}

@test "an HTTP error reaches the operator, and a forgotten session ends the conversation" {
    remote /events ""
    talk --
    equals "$(reply '"first"' .error.data.error)" unreachable
    contains "$(<err)" "HTTP status 401"

    remote /events
    begin
    ask 1 "$(call 1 forget)"
    ask 2 "$(call 2 whoami)"
    eventually grep -q '^"closed"' out
    conclude
    equals "$(reply 2 .error.data.error) $(outcome start .ended)" "server_ended server_ended"
}
