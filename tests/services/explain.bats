#!/usr/bin/env bats
# rvm explain and rvm policy suggest, each held against real runs.
# shellcheck disable=SC2016,SC2028 # the guest's shell expands these
# shellcheck disable=SC2030,SC2031 # each test sets its own options

load mcp
load model_server

setup_file() {
    make_agent
    rvm create a.rvf --force --root root --cap filesystem --cap network --cap process --cap mcp \
        --cap model --cap inter-agent-messaging -- /bin/busybox
    echo 'permit (principal, action, resource) unless { resource == File::"/w/notes.txt" };' >sealed.cedar
    rvm create sealed.rvf --root root --cap filesystem --policy sealed.cedar -- /bin/busybox
    ! command -v node >/dev/null || start_model_server
}

teardown_file() {
    stop_model_server
}

setup() {
    enter_test
    mkdir -p W/src W/.git/hooks
    echo "buy milk" >W/notes.txt
    touch W/.env W/src/{a,b}.c
}

ANSWER='[.tool_name, .resource, .decision, .check, .reason, (.rule | .id? // .)]'

# agrees REASON "REQUEST" SCRIPT: explain, with OPTIONS, says what the last receipt of a run says.
agrees() {
    local request said code=0
    read -ra request <<<"$2"
    said=$(rvm explain "$AGENT" --key "$PUB" --json "${OPTIONS[@]}" "${request[@]}") || code=$?
    rm -rf ev
    agent --evidence ev "${OPTIONS[@]}" -- sh -c "$3" </dev/null || true
    local answers
    mapfile -t answers < <(jq -cs --argjson said "$said" \
        "(\$said, (map(.payload | select(.type == \"rvm:decision\")) | last)) | $ANSWER" ev/receipts.jsonl)
    equals "${answers[0]}" "${answers[1]}" && contains "${answers[0]}" "\"$1\"" &&
        equals "$code" "$([[ $1 == allowed ]] && echo 0 || echo 1)"
}

refusals() {
    receipts "$1" 'select(.type == "rvm:decision" and .decision != "allow") | "\(.tool_name) \(.resource)"' | uniq
}

configure_tools() {
    jq -n --arg program "$PROGRAMS/mcp_server.sh" --arg log "$PWD/W/log" \
        '{mcp: {tools: {command: $program, args: [$log]}}}' >config.json
}

# session LINE...: prints a guest's script that says those to the server `tools`.
session() {
    printf "printf '%%s\\\\n' %s | rvm-cap mcp tools" "$(printf "'%s' " "$INITIALIZE" "$@")"
}

# http SITE "METHOD PATH" [BODY]: prints a guest's script that sends that request.
http() {
    local body=${3:-}
    echo "printf '$2 HTTP/1.0\r\nContent-Length: ${#body}\r\n\r\n$body' | nc $1.rvm.internal 80"
}

# adopt EVIDENCE: sets SUGGESTED to the options that suggest gives for it.
adopt() {
    rvm policy suggest "$1" --key "$HOST_KEY" --json >suggestion
    jq -j .policy suggestion >suggested.cedar
    mapfile -t SUGGESTED < <(jq -r '.grants[] | "--grant", .' suggestion)
    SUGGESTED+=(--policy suggested.cedar)
}

@test "explain names each check's answer and the deciding rule's place, and leaves nothing behind" {
    printf '// one\n@id("ask") @approval("why")\npermit (principal, action, resource);\n' >mine.cedar
    rm -r "$RVM_HOME"
    run -1 rvm explain --grant filesystem=W:/w --policy mine.cedar --quota actions=0 fs.read /w/notes.txt
    equals "${lines[0]}" "require_approval: fs.read /w/notes.txt"
    contains "$output" "rule ask, at mine.cedar:3"
    run -1 rvm explain --grant filesystem=W:/w --policy mine.cedar --quota actions=0 --json fs.read /w/notes.txt
    equals "$(jq -c '[.checks[] | [.check, .answer]]' <<<"$output")" \
        '[["capability","pass"],["policy","pass"],["proof","refuse"],["quota","refuse"]]'
    run -1 rvm explain --grant filesystem=W:/w --json fs.write /w/.env
    equals "$(jq -c '[.checks[] | .reason // .answer]' <<<"$output")" \
        '["missing_right","pack_forbids","not_asked","not_asked"]'
    [[ ! -e $RVM_HOME ]]
}

@test "explain takes a config, and bad input is status 2" {
    echo '{"grant": "filesystem=W:/w"}' >config.json
    rvm explain --config config.json fs.list /w/src/../
    run -2 rvm explain fs.raed /w
    contains "$output" "did you mean 'fs.read'?"
    run -2 rvm explain fs.read relative
    run -2 rvm explain fs.read /a /b
    run -2 rvm explain fs.read /a --ip 192.0.2.1
    run -2 rvm explain net.connect no-port
    run -2 rvm explain mcp.call server tool '[]'
    run -2 rvm explain "$FIXTURES/sealed.rvf" --key "$PUB" --grant network=a.test:1 net.connect a.test:1
    contains "$output" "does not declare"
    run -2 --separate-stderr rvm explain --json
    [[ $(jq -r .error <<<"$output") == "name a request"* ]]
}

@test "explain judges a name, then its address, and dials nothing" {
    reason() {
        rvm explain --json --grant 'network=*.example.test:443' net.connect "$@" | jq -r .reason
    }
    equals "$(reason api.example.test:443)" allowed
    equals "$(reason api.example.test:80)" outside_scope
    equals "$(reason api.example.test:443 --ip 169.254.169.254)" private_address
    equals "$(reason api.example.test:443 --ip 10.0.0.1 --grant network=10.0.0.1:443)" allowed
    equals "$(reason api.example.test:443 --resolve api.example.test=10.0.0.1)" allowed
}

@test "explain agrees with a run about files, links and roots of trust" {
    needs_machine
    ln -s src/../.env W/alias
    touch W/one && ln W/one W/two
    echo 'permit (principal, action, resource);
        @approval("ask") permit (principal, action == Action::"fs.delete", resource);' >W/p.cedar
    export RVM_HOME=$PWD/W/state
    mv home W/state
    OPTIONS=(--grant filesystem=W:/w:rw --policy W/p.cedar)
    agrees allowed "fs.read /w/notes.txt" "cat /w/notes.txt"
    agrees pack_forbids "fs.read /w/alias" "cat /w/alias"
    agrees pack_forbids "fs.read /w/two" "cat /w/two"
    agrees pack_forbids "fs.write /w/.git/hooks/new" ": >/w/.git/hooks/new"
    agrees approval_required "fs.delete /w/alias" "rm /w/alias"
    agrees reserved "fs.write /w/p.cedar" ": >>/w/p.cedar"
    agrees reserved "fs.read /w/state/host.key" "cat /w/state/host.key"
    OPTIONS=(--grant filesystem=W/src:/w --quota actions=0)
    agrees actions_quota "fs.list /w" "ls /w"
    agrees missing_right "fs.write /w/new/" "mkdir /w/new"
    OPTIONS=(--grant filesystem=W:/w)
    AGENT=$FIXTURES/sealed.rvf agrees publisher_no_permit "fs.read /w/notes.txt" "cat /w/notes.txt"
}

@test "explain agrees with a run about host commands, whose options are not rvm's" {
    needs_machine
    echo 'permit (principal, action, resource) unless { resource is Command && resource.args.contains("--json") };' >p.cedar
    OPTIONS=(--grant process=true --policy p.cedar)
    agrees allowed "process.exec true -x" "rvm-cap exec true -x"
    agrees policy_no_permit "process.exec true --json" "rvm-cap exec true --json"
    agrees outside_scope "process.exec false" "rvm-cap exec false"
    printf '{"commands": {"true": {"sha256": "%064d"}}}' 0 >config.json
    OPTIONS+=(--config config.json)
    agrees digest_mismatch "process.exec true" "rvm-cap exec true"
}

@test "explain agrees with a run about a tool's arguments" {
    needs_machine
    configure_tools
    echo 'permit (principal, action, resource is Tool) when { resource.hasTag("n") && resource.getTag("n") == "a" };' >p.cedar
    OPTIONS=(--config config.json --grant mcp=tools --grant filesystem=W:/w:rw --policy p.cedar)
    agrees allowed 'mcp.call tools read {"n":"a"}' "$(session "$(call 1 read '{"n":"a"}')")"
    agrees policy_no_permit 'mcp.call tools read {"n":"b"}' "$(session "$(call 1 read '{"n":"b"}')")"
}

@test "explain agrees with a run about endpoints" {
    needs_machine
    echo 'permit (principal, action, resource);
        forbid (principal, action, resource) when { resource has ip && resource.ip.isLoopback() };' >p.cedar
    OPTIONS=(--grant network=a.test:9 --resolve a.test=127.0.0.1 --policy p.cedar)
    agrees policy_forbids "net.connect a.test:9" "nc a.test 9"
    agrees outside_scope "net.connect b.test:9" "nc b.test 9"
}

@test "a run with no grant at all is suggested its endpoints and commands, and no neighbour" {
    needs_machine
    local script='nc a.test 443; rvm-cap exec true'
    run agent --evidence first -- sh -c "$script" </dev/null
    adopt first
    equals "$(jq -c .grants suggestion)" '["network=a.test:443","process=true"]'
    run agent --evidence second "${SUGGESTED[@]}" --grant network=a.test:80 --grant process=false \
        --resolve a.test=127.0.0.1 --quota connections=0 \
        -- sh -c "$script; nc a.test 80; rvm-cap exec false" </dev/null
    # The quota is the last check, so the endpoint passed the others, and nothing was dialled.
    equals "$(receipts second 'select(.type == "rvm:decision") | .reason' | xargs)" \
        "connections_quota allowed policy_no_permit policy_no_permit"
}

@test "explain agrees with a run about models and services, and suggest pins what was asked" {
    needs_machine
    # Only the quota, which is the last check, keeps these from being dialled.
    echo '{"quota": {"actions": 0}, "models": {"m": {"url": "http://127.0.0.1:9"}},
        "services": {"s": {"url": "http://127.0.0.1:9", "allow": ["GET /open/*"]}}}' >config.json
    local chat
    chat=$(http m.model "POST /v1/chat/completions" '{"model":"small"}')
    OPTIONS=(--config config.json --grant model=m --grant network=127.0.0.1:9)
    agrees route_not_allowed "model.invoke m --method DELETE --path /v1/files" "$(http m.model "DELETE /v1/files")"
    agrees route_not_allowed "net.connect --service s --path /shut" "$(http s.service "GET /shut")"
    agrees actions_quota "net.connect --service s --path /open/a" "$(http s.service "GET /open/a")"
    adopt ev
    OPTIONS=(--config config.json "${SUGGESTED[@]}")
    agrees policy_no_permit "net.connect --service s --path /open/b" "$(http s.service "GET /open/b")"
    agrees not_granted "model.invoke m --model small" "$chat"

    OPTIONS=(--config config.json --grant model=m)
    agrees actions_quota "model.invoke m --model small" "$chat"
    adopt ev
    OPTIONS=(--config config.json "${SUGGESTED[@]}")
    agrees actions_quota "model.invoke m --model small" "$chat"
    agrees policy_no_permit "model.invoke m --model large" "${chat/small/large}"
    [[ $(rvm witness show ev) =~ model=large.*request=salted\([0-9a-f]{12}\) ]]
}

@test "explain agrees with a run about peers, and a suggestion names only the one that was tried" {
    needs_machine
    OPTIONS=(--name me --grant inter-agent-messaging=ann --grant filesystem=W:/w)
    agrees allowed "capability.delegate ann filesystem=/w/src" "rvm-cap delegate ann filesystem=/w/src"
    agrees missing_right "capability.delegate ann filesystem=/w:rw" "rvm-cap delegate ann filesystem=/w:rw"
    agrees not_granted "message.send bob" "rvm-cap send bob hello"
    adopt ev
    OPTIONS=(--name me --grant inter-agent-messaging=ann "${SUGGESTED[@]}")
    agrees allowed "message.send bob" "rvm-cap send bob hello"
    agrees policy_no_permit "message.send ann" "rvm-cap send ann hello"
}

@test "with a suggestion, a tunnel and a model that had no grant reach their server" {
    needs_machine
    needs_model_server
    configure
    local script
    script="printf 'GET /api/open/a HTTP/1.0\r\n\r\n' | nc a.test $PORT
        $(http m.model "POST /v1/chat/completions" '{"model":"small","messages":[]}')"
    run agent --evidence first --config config.json -- sh -c "$script"
    adopt first
    agent --evidence second --config config.json --resolve a.test=127.0.0.1 "${SUGGESTED[@]}" \
        -- sh -c "$script"
    equals "$(refusals second)" ""
    equals "$(wc -l <"$MOCK/requests")" 2
    adopt second
    contains "$(<suggestion)" "from --resolve"
    contains "$(<suggested.cedar)" 'resource.model == "small"'
}

@test "two rounds of suggestions lead from no grant to a tool's call, and no neighbour" {
    needs_machine
    configure_tools
    local round
    SUGGESTED=(--grant filesystem=W:/w:rw)
    for round in first second; do
        run agent --evidence "$round" --config config.json "${SUGGESTED[@]}" -- sh -c "$(session "$(call 1 read)")"
        adopt "$round"
    done
    agent --evidence third --config config.json "${SUGGESTED[@]}" -- sh -c "$(session "$(call 1 read)" "$(call 2 erase)")"
    equals "$(refusals third)" "mcp.call erase"
    grep -q '"read"' W/log
}

@test "a suggestion allows what a refused run tried on files, and no neighbour" {
    needs_machine
    local script='cd /w; cat notes.txt; ls src; echo hi >"new \"file\""; mv src/a.c src/c.c; mkdir out'
    : >nothing.cedar
    run agent --evidence first --grant filesystem=W:/w --grant filesystem=W/src:/unused \
        --policy nothing.cedar -- sh -c "$script; cat .env"
    adopt first
    equals "$(jq -c '[.verified, .grants]' suggestion)" "[true,[\"filesystem=$(realpath W):/w:rw\"]]"
    contains "$(jq .notes suggestion)" "left out fs.read of /w/.env"
    run agent --evidence second "${SUGGESTED[@]}" -- sh -c "$script; cat src/b.c; : >notes.txt"
    equals "$(refusals second)" $'fs.read /w/src/b.c\nfs.write /w/notes.txt'
    [[ -e W/src/c.c && -d W/out ]]
}

@test "a suggestion covers a folder's rename and a file that replaces another" {
    needs_machine
    local script='cd /w; mv src lib; echo x >t; mv t notes.txt; : <>notes.txt'
    cp -r W before
    agent --evidence first --grant filesystem=W:/w:rw -- sh -c "$script"
    adopt first
    rm -r W && mv before W
    agent --evidence second "${SUGGESTED[@]}" -- sh -c "$script"
    equals "$(refusals second)" ""
}

@test "suggest refuses altered evidence when it has the key" {
    needs_machine
    agent --evidence ev --grant filesystem=W:/w -- cat /w/notes.txt
    sed -i s/notes.txt/other.txt/ ev/receipts.jsonl
    run -1 --separate-stderr rvm policy suggest ev --key "$HOST_KEY"
    equals "$output" ""
}
