# Suites that freeze the agent of programs/puppet.c, as the partition `parent`.

load "${BASH_SOURCE[0]%/*}/../run/common"

setup_file() {
    make_agent
    rm a.rvf*
    cp "$RVM_BUILD/tests/fork_puppet" root/bin/puppet
    rm root/bin/busybox
    rvm create a.rvf --root root --cap filesystem --cap network -- /bin/puppet >/dev/null
}

setup() {
    needs_kvm
    enter_test
}

# begin OPTION...: starts the parent. Descriptor 7 writes to its input, and its output is in out.
begin() {
    mkfifo in
    exec 7<>in
    rvm run "$AGENT" --key "$PUB" --name parent --evidence ev --memory 32M "$@" <in >out 2>err 3>&- 7>&- &
    SUPERVISOR=$!
    tell "say ready"
    equals "$SAID" ready
}

has_lines_or_gone() {
    (($(wc -l <out) >= $1)) || is_gone "$SUPERVISOR"
}

# tell COMMAND...: sets SAID to the parent's answers, with spaces between them.
tell() {
    touch out
    local before
    before=$(wc -l <out)
    printf '%s\n' "$@" >&7
    eventually has_lines_or_gone $((before + $#))
    SAID=$(tail -n +$((before + 1)) out | paste -sd ' ')
}

# child OPTION... -- COMMAND...: a fork's answers, with spaces between them.
child() {
    local options=()
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    printf '%s\n' "${@:2}" | rvm fork parent "${options[@]}" 2>>child.err | paste -sd ' '
}

# report FOLDER FILTER: jq's FILTER on the claims of a report that verifies.
report() {
    rvm attest verify "$1" --key "$HOST_KEY" >/dev/null &&
        jq -Rrc "split(\".\")[1] | gsub(\"-\"; \"+\") | gsub(\"_\"; \"/\") | @base64d | fromjson | $2" "$1/attestation.jwt"
}

decisions() {
    receipts "$1" 'select(.type == "rvm:decision") | "\(.decision) \(.tool_name) \(.resource)"' | paste -sd ,
}

teardown() {
    cat child.err 2>/dev/null || true
    local process
    for process in "${SUPERVISOR:-}" "${OTHER:-}"; do
        [[ -z $process ]] || { kill -KILL "$process" && wait "$process"; } 2>/dev/null || true
    done
}
