#!/usr/bin/env bats
# What an agent or a publisher writes, as it arrives at a real pty.
# shellcheck disable=SC2016 # the guest expands these

load common
load detached

# C0, C1 in UTF-8 and bare, a right-to-left override, and a byte that is not UTF-8.
HOSTILE=$'\nFORGED\r\e[2J\a\xc2\x9b\x9b\xe2\x80\xae\xff'
SPELLED=$'\nFORGED\n''\x1b[2J\x07\u009b\x9b\u202e\xff'

setup_file() {
    make_agent
}

setup() {
    needs_machine
    enter_test
}

# is_inert COMMAND...: it quotes the hostile text, in printable ASCII, and starts no line with it.
is_inert() {
    on_terminal "$@" >shown || true
    contains "$(tr -d '\r\n |' <shown)" FORGED || return
    # rvm's own lines end with CR LF where the terminal would not add it.
    equals "$(sed 's/\r$//' shown | LC_ALL=C grep -a '[^ -~]\|^FORGED' | cat -v)" ""
}

# shows_spelled COMMAND...: apart from rvm's own lines.
shows_spelled() {
    equals "$(on_terminal "$@" | grep -av '^rvm: ' | cat -v)" "$SPELLED"
}

@test "output is spelled out for a terminal, and raw for a pipe and in the digests" {
    local digest
    digest=$(printf %s "$HOSTILE" | sha256sum | cut -d' ' -f1)
    shows_spelled rvm run "$AGENT" --key "$PUB" --evidence out -- echo "$HOSTILE"
    shows_spelled rvm run "$AGENT" --key "$PUB" -- sh -c 'echo "$0" >&2' "$HOSTILE"
    equals "$(agent --evidence piped -- echo -n "$HOSTILE" | sha256sum)" "$digest  -"
    on_terminal rvm run "$AGENT" --key "$PUB" --evidence shown -- echo -n "$HOSTILE" >/dev/null
    equals "$(receipts shown 'select(.type == "rvm:exit").stdout_sha256')" "$digest"
}

@test "so it is for logs and exec, and when each byte is written by itself" {
    local bytewise='for byte in $(echo -n "$0" | od -An -to1); do printf "\\$byte"; usleep 2000; done'
    agent -d --name live -- sh -c "$bytewise; echo; exec sleep 100" "$HOSTILE" >/dev/null
    shows_spelled rvm exec live -- /bin/busybox sh -c "$bytewise; echo" "$HOSTILE"
    eventually has_logged live "$HOSTILE"
    shows_spelled rvm logs live
    equals "$(rvm exec live -- /bin/busybox echo "$HOSTILE")" "$HOSTILE"
    equals "$(on_terminal rvm exec live -- /bin/busybox printf '\342\200')" '\xe2\x80'
}

has_logged() {
    [[ $(rvm logs "$1" && echo .) == "$2"$'\n.' ]]
}

@test "a publisher's text is inert in every verb that quotes it, with --json too" {
    local text=$'\nFORGED\r\e[2J\x7f\xc2\x9b\xe2\x80\xae' json
    jq --arg text "$text" '.listing.name = $text | .listing.description = $text' \
        "$FIXTURES/rvforge.json" >rvforge.json
    rvm create forger.rvf --root "$FIXTURES/root" --key-file "${PUB%.pub}.key" --env "K=$text" \
        -- /bin/busybox sh -c "exec sleep 100 # ${text//$'\n'/}" >/dev/null
    rvm run forger.rvf --key "$PUB" -d --name forger --evidence ev >/dev/null
    for json in "" --json; do
        is_inert rvm inspect forger.rvf $json
        is_inert rvm ps $json
        is_inert rvm diff "$AGENT" forger.rvf $json
        is_inert rvm inspect "files/$HOSTILE" $json
        is_inert rvm explain "git reset --hard '$HOSTILE'" $json
    done
    is_inert rvm metrics
}

@test "an agent's text is inert in refusals, events, the log and the approval prompt" {
    mkdir W
    echo '@approval("ask") permit (principal, action, resource);' >p.cedar
    local name asking=(rvm run "$AGENT" --key "$PUB" --grant filesystem=W:/w:rw --policy p.cedar)
    name=/w/$'\nFORGED\r\e[2J\x7f\xc2\x9b\xe2\x80\xae'$(printf '%90sFORGED' '')
    is_inert "${asking[@]}" --evidence ev -- sh -c 'exec 2>&-; true >"$0"; true >"$1"' "$name" "/w/$HOSTILE"
    is_inert "${asking[@]}" --events -- touch "$name"
    for json in "" --json; do
        is_inert rvm witness show ev $json
        is_inert rvm approvals $json
    done

    # Where the terminal would wrap a line, the agent's words could pass for rvm's.
    is_inert rvm allow-once "$(receipts ev '.approval_code // empty' | head -1)"
    equals "$(sed -n '1,/^Allow this/p' shown | tr -d '\r' | grep -av '^Allow this' | grep -a '.\{81\}')" ""
}
