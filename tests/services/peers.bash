# Several partitions at once, each a shell that runs what a test sends it.

load "${BASH_SOURCE[0]%/*}/../run/common"

AGENT=$FIXTURES/peer.rvf

make_peers() {
    make_agent
    local classes=(--cap filesystem --cap network --cap process --cap model --cap mcp)
    rvm create peer.rvf --root root --cap inter-agent-messaging "${classes[@]}" -- /bin/busybox >/dev/null
    rvm create talker.rvf --root root --cap inter-agent-messaging -- /bin/busybox >/dev/null
}

enter_peers() {
    needs_machine
    enter_test
    declare -gA PID INPUT OUTPUT
}

teardown() {
    local pid
    for pid in "${PID[@]}"; do
        kill -KILL "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
}

# boot NAME "PEER..." OPTION...: its evidence is in NAME.ev, and rvm's own words in NAME.err.
boot() {
    local name=$1 peer grants=() input output
    for peer in $2; do
        grants+=(--grant "inter-agent-messaging=$peer")
    done
    rm -rf "$name".{in,out,ev}
    mkfifo "$name".{in,out}
    rvm run "$AGENT" --key "$PUB" --name "$name" --evidence "$name.ev" "${grants[@]}" "${@:3}" -- sh \
        <"$name.in" >"$name.out" 2>"$name.err" 3>&- &
    PID[$name]=$!
    exec {input}>"$name.in" {output}<"$name.out"
    INPUT[$name]=$input
    OUTPUT[$name]=$output
    at "$name" true || { cat "$name.err" && false; }
}

# tell NAME COMMAND, then later: hear NAME, which gives the command's output and status.
tell() {
    printf '{ %s\n} </dev/null 2>&1; echo "::$?"\n' "$2" >&"${INPUT[$1]}"
}

hear() {
    local line
    while IFS= read -r -t 120 -u "${OUTPUT[$1]}" line; do
        if [[ $line =~ ^(.*)::([0-9]+)$ ]]; then
            printf %s "${BASH_REMATCH[1]}"
            return "${BASH_REMATCH[2]}"
        fi
        printf '%s\n' "$line"
    done
    return 99
}

at() {
    tell "$@"
    hear "$1"
}

# quit NAME...: each exits, and leaves a valid log.
quit() {
    local name
    for name; do
        echo "exit 0" >&"${INPUT[$name]}"
        wait "${PID[$name]}" || return
        unset "PID[$name]"
        ended_as "$name.ev" "exited 0 exited" || return
    done
}

slay() {
    kill -KILL "${PID[$1]}"
    wait "${PID[$1]}" 2>/dev/null || true
    unset "PID[$1]"
}

# last_decision NAME: "ACTION DECISION [CHECK] REASON".
last_decision() {
    receipts "$1.ev" 'select(.type == "rvm:decision") | [.tool_name, .decision, .check, .reason] - [null] | join(" ")' |
        tail -n 1
}

# is_refused NAME COMMAND JUDGE "ACTION DECISION CHECK REASON"
is_refused() {
    local code=0
    at "$1" "$2" >refusal || code=$?
    ((code != 0 && code != 99)) || equals "status $code: $(<refusal)" "a refusal" || return
    equals "$(last_decision "$3")" "$4"
}

# has_ended NAME ID CAUSE
has_ended() {
    [[ $(receipts "$1.ev" "select(.event == \"capability_ended\" and .capability_id == \"$2\").cause") == "$3" ]]
}

identity_of() {
    receipts "$1.ev" 'select(.seq == 0) | "\(.partition) \(.artifact)"'
}

make_folders() {
    mkdir -p W/docs/deep W/private
    echo guide >W/docs/guide
    echo inner >W/docs/deep/inner
    echo secret >W/private/plan
    WORK=(--grant filesystem=W:/w:rw)
}

# A has /w. B holds /w/docs as FIRST, and C holds /w/docs/deep as SECOND.
make_chain() {
    boot A B "${WORK[@]}"
    boot B "A C" "$@"
    boot C B
    FIRST=$(at A 'rvm-cap delegate B filesystem=/w/docs')
    SECOND=$(at B 'rvm-cap delegate C filesystem=/w/docs/deep:ro')
    export FIRST SECOND
    equals "$(at C 'cat /w/docs/deep/inner')" inner
}
