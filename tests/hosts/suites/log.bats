load ../../guard/hooks

setup() {
    enter_home
}

@test "hooks that are killed at any moment lose no receipt of a call that they allowed" {
    event Bash '{"command":"ls"}' >call
    local i
    for ((i = 0; i < ${HOOK_KILLS:-300}; i++)); do
        printf '0.%04d\n' $((5 + i * 7 % 60))
    done | xargs -P 4 -I{} sh -c 'timeout -s KILL {} rvm hook claude <call; echo $?' >statuses 2>/dev/null
    grep -qx 137 statuses
    ask ls
    equals "$(find "$RVM_HOME/hooks/log" -name receipts.jsonl | wc -l)" 1
    verify "$LOG"
    (($(receipts 'select(.host).seq' | wc -l) > $(grep -cx 0 statuses)))
}

@test "a full log is followed by another" {
    event apply_patch "{\"command\":\"$(printf '*** Add File: f%d\\n' {1..2000})\"}" >call
    for _ in {1..10}; do
        rvm hook codex <call
    done
    ask ls
    equals "$(receipts '.previous.reason // empty')" full
    contains "$(verify "$RVM_HOME"/hooks/log/*)" "these 2 logs are one history"
}

@test "a hook that cannot get its turn refuses before its host gives up on it" {
    ask ls
    event Bash '{"command":"ls"}' >call
    run -2 flock --close "$RVM_HOME/hooks/lock" rvm hook claude <call
    contains "$output" "in time"
}
