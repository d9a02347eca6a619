# For the suites about agents on the host: a home with none of this machine's agents or settings.

load "${BASH_SOURCE[0]%/*}/../harness"

enter_home() {
    enter_scratch
    export OUTER_PATH=$PATH
    export HOME=$BATS_TEST_TMPDIR/user PATH=$RVM_BUILD:/usr/bin:/bin
    unset XDG_CONFIG_HOME XDG_STATE_HOME CLAUDE_CONFIG_DIR CODEX_HOME PI_CODING_AGENT_DIR GROK_HOME \
        OPENCLAW_STATE_DIR HERMES_HOME
    LOG=$RVM_HOME/hooks/current
    mkdir -p "$HOME" project
}

# event TOOL INPUT: as Claude Code and Codex give it.
event() {
    printf '{"hook_event_name":"PreToolUse","session_id":"s1","cwd":"%s","tool_name":"%s","tool_input":%s}' \
        "${FOLDER:-$PWD/project}" "$1" "$2"
}

# ask COMMAND, which has no double quote or backslash
ask() {
    event Bash "{\"command\":\"$1\"}" | rvm hook claude
}

# receipts FILTER [FOLDER]
receipts() {
    jq -r ".payload | $1" "${2:-$LOG}/receipts.jsonl"
}

verify() {
    rvm witness verify --key <(rvm key show) "$@"
}
