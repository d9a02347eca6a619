# shellcheck disable=SC2154 # bats sets stderr
load hooks

setup() {
    enter_home
}

approve() {
    script -qec "rvm allow-once $1" /dev/null <<<y
}

code_in() {
    [[ $1 =~ allow-once\ ([0-9A-Za-z]+) ]] && echo "${BASH_REMATCH[1]}"
}

@test "each host is refused in its own way, and an allow grants nothing" {
    local host code allow refusal form
    while read -r host code allow refusal form; do
        run -0 rvm hook "$host" <<<"${form/COMMAND/git status}"
        equals "$output" "${allow#-}"
        run "-$code" --separate-stderr rvm hook "$host" <<<"${form/COMMAND/git reset --hard}"
        contains "$stderr" "by the rule git."
        equals "$(jq -r "$refusal" <<<"$output")" "$stderr"
    done <<'END'
claude 2 - .hookSpecificOutput|select(.permissionDecision=="deny").permissionDecisionReason {"tool_name":"Bash","tool_input":{"command":"COMMAND"}}
codex 2 - select(.decision=="block").reason {"tool_name":"Bash","tool_input":{"command":["bash","-lc","COMMAND"]}}
cursor 0 {"permission":"allow"} select(.permission=="deny").agent_message {"hook_event_name":"beforeShellExecution","command":"COMMAND","cwd":""}
cursor 0 {"permission":"allow"} select(.permission=="deny").user_message {"tool_name":"Shell","tool_input":{"command":"COMMAND"}}
opencode 2 - .reason {"tool_name":"bash","tool_input":{"command":"COMMAND"}}
pi 2 - .reason {"tool_name":"bash","tool_input":{"command":"COMMAND"}}
grok 2 - select(.decision=="deny").reason {"toolName":"run_terminal_command","toolInput":{"command":"COMMAND"}}
claude 2 - select(.decision=="deny").reason {"toolName":"run_terminal_command","toolInput":{"command":"COMMAND"}}
openclaw 2 - .reason {"tool_name":"exec","tool_input":{"command":"COMMAND"}}
hermes 2 - select(.decision=="block").reason {"tool_name":"terminal","tool_input":{"command":"COMMAND"}}
END
    verify "$LOG"
}

@test "file tools and patches are judged by each path" {
    ln -s .env project/notes
    touch project/.env
    ln -s ../project/next project/unmade
    ln -s .env.local project/next
    ln -s loop project/loop
    local code host tool input
    while read -r code host tool input; do
        run "-$code" rvm hook "$host" < <(event "$tool" "$input")
        ((code == 0)) || contains "$output" "by the rule secrets."
    done <<'END'
0 claude Read {"file_path":"main.c"}
2 claude Read {"file_path":"notes"}
2 claude Write {"file_path":"~/.ssh/authorized_keys","content":""}
2 claude Write {"file_path":"unmade"}
2 claude Bash {"command":"echo A=1 >unmade"}
0 claude Write {"file_path":"loop"}
2 claude Edit {"file_path":"src/../.env"}
0 claude Grep {"pattern":".env"}
0 claude WebSearch {"query":"git reset --hard"}
0 claude Monitor {"ws":{"url":"wss://example.com"}}
2 claude Monitor {"command":"tail -f .env"}
2 codex Bash {"command":"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: .env\n+A\n*** End Patch\nEOF"}
2 pi read {"path":"@.env"}
2 opencode bash {"command":"cat id","workdir":"~/.ssh"}
0 codex apply_patch {"command":"*** Begin Patch\n*** Add File: a\n+*** Add File: .env\n*** End Patch"}
2 codex apply_patch {"command":"*** Begin Patch\r\n*** Add File: a\r\n+x\r\n*** Delete File: .env\r\n*** End Patch"}
2 opencode apply_patch {"patchText":"*** Update File: a\n*** Move to: .env"}
END
}

@test "what cannot be judged or recorded is refused" {
    local input
    for input in '' 'git status' '[]' '{"tool_name":"Bash"}' "$(event Bash '{"command":7}')" \
        "$(event Bash '{"command":"ls","command":"ls"}')" "$(event Read '{}')" \
        '{"toolName":"run_terminal_command","toolInput":{"command":"ls"},"toolInputTruncated":true}'; do
        run -2 rvm hook claude <<<"$input"
        contains "$output" "cannot be judged"
    done
    equals "$(receipts '.reason // empty' | uniq -c | xargs)" "8 unjudgeable"
    run -2 rvm hook nonesuch </dev/null

    full() { ulimit -f 1 && event "$2" '{"command":"ls"}' | rvm hook "$1"; }
    run -2 full claude Bash
    contains "$output" "its receipt cannot be written"
    run -0 full cursor Shell
    contains "$output" '"permission":"deny"'
    verify "$LOG"

    mkdir "$RVM_HOME/policy"
    echo 'forbid (' >"$RVM_HOME/policy/mine.cedar"
    run -2 ask ls
    contains "$output" "mine.cedar"
    verify "$RVM_HOME"/hooks/log/*
}

@test "concurrent hooks make one chain, which is valid while they run and holds no argument" {
    local calls=${HOOK_CALLS:-60} writers checks=0
    event Bash '{"command":"echo hunter2"}' >call
    seq "$calls" | xargs -P 12 -I{} sh -c 'exec rvm hook claude <call' 3>&- &
    writers=$!
    while ((checks < 5)); do
        [[ -e $LOG ]] || { kill -0 "$writers" && sleep 0.02 && continue; }
        verify "$LOG"
        checks=$((checks + 1))
    done
    wait "$writers"
    verify "$LOG"
    equals "$(find "$RVM_HOME/hooks/log" -name receipts.jsonl | wc -l)" 1
    equals "$(receipts 'select(.type == "rvm:decision").call.sha256' | sort -u | wc -l)" "$calls"
    equals "$(receipts .sandbox_backend | uniq)" none
    run -1 grep -r hunter2 "$RVM_HOME"
    local salt digest
    read -r salt digest < <(receipts 'select(.seq == 1).call | "\(.salt) \(.sha256)"')
    equals "$({ basenc -d --base16 <<<"${salt^^}" && printf 'echo hunter2'; } | sha256sum)" "$digest  -"
    rvm witness show "$LOG" >/dev/null
}

@test "the next hook mends what a killed one left, and never what was cut or changed" {
    ask ls
    cp "$LOG/checkpoint" early
    local size cut
    size=$(stat -c %s "$LOG/receipts.jsonl")
    ask pwd
    cp "$LOG/receipts.jsonl" whole
    for cut in $((size + 9)) "$(head -n 4 whole | wc -c)" $(($(wc -c <whole) - 9)) "$(wc -c <whole)"; do
        head -c "$cut" whole >"$LOG/receipts.jsonl"
        cp early "$LOG/checkpoint"
        run -2 verify "$LOG"
        ask ls
        verify "$LOG" --checkpoint early
    done

    printf '%s' "$(sed 's/$/ /' early)" >pasted
    verify "$LOG" --checkpoint pasted

    cp -rL "$LOG" changed
    flip_byte changed/receipts.jsonl $((size + 60))
    run -1 verify changed
    cp -rL "$LOG" rolled-back
    cp early rolled-back/checkpoint
    truncate -s "$size" rolled-back/receipts.jsonl
    run -1 verify rolled-back --checkpoint "$LOG/checkpoint"

    local first
    first=$(realpath "$LOG")
    truncate -s "$size" "$LOG/receipts.jsonl"
    ask ls
    equals "$(receipts '.previous.reason // empty')" damaged
    verify "$LOG"
    run -1 verify "$first"

    local second
    second=$(realpath "$LOG")
    mv "$second" "$RVM_HOME/hooks/draft/"
    ask ls
    equals "$(realpath "$LOG")" "$second"
    verify "$LOG"
}

@test "a new key or policy begins a log that names the one before" {
    ask ls
    cp -rL "$LOG" early
    ask ls
    rvm key rotate
    ask ls
    equals "$(receipts '.previous.reason // empty')" key_changed
    rvm packs disable git
    ask 'git reset --hard'
    equals "$(receipts '.previous.reason // empty')" policy_changed
    local logs=("$RVM_HOME"/hooks/log/*)
    run -0 verify "${logs[@]}"
    contains "$output" "these 3 logs are one history"
    run -1 verify early "${logs[1]}"
    rvm key revoke "$(receipts .issuer_id | uniq)"
    ask ls
    equals "$(receipts '.previous.reason // empty')" key_gone
    verify "$LOG"
}

@test "allow-once needs a terminal, and passes one identical call in that folder" {
    run -2 ask 'git reset --hard'
    local code
    code=$(code_in "$output")
    contains "$(rvm approvals)" "git reset --hard"
    run -2 rvm allow-once "$code" </dev/null
    run -2 rvm allow-once "$code" --yes </dev/null
    contains "$output" "only at a terminal"
    run -2 ask 'git reset --hard'
    approve "$code"
    run -2 ask 'git reset --hard HEAD~'
    FOLDER=$PWD run -2 ask 'git reset --hard'
    event Bash '{"command":"git reset --hard","description":"again"}' >call
    equals "$(seq 6 | xargs -P 6 -I{} sh -c 'rvm hook claude <call >/dev/null 2>&1; echo $?' | sort | xargs)" \
        "0 2 2 2 2 2"
    equals "$(receipts 'select(.approval).decision')" allow

    run -2 rvm hook claude < <(event Write '{"file_path":".env","content":"A=1"}')
    approve "$(code_in "$output")"
    run -2 rvm hook claude < <(event Write '{"file_path":".env","content":"A=2"}')
    run -0 rvm hook claude < <(event Write '{"content":"A=1","file_path":".env"}')
}

@test "the allowlist excuses only what it names" {
    rvm allowlist add 'rm -rf build' --in project
    ask 'rm -rf build && make'
    equals "$(receipts '.allowlisted[]?')" files.remove-force
    (cd project && rvm explain 'rm -rf build')
    run -1 rvm explain 'rm -rf build'
    run -2 ask 'rm -rf src'
    run -2 ask 'rm -rf build; git reset --hard'
    FOLDER=$PWD/project-2 run -2 ask 'rm -rf build'

    rvm allowlist add secrets.env --path "$PWD/project/.env"
    ask 'cat .env'
    run -2 ask 'cat .env.local'
    rvm allowlist remove secrets.env
    rvm allowlist add secrets.env --expires 0s
    run -2 ask 'cat .env'
    equals "$(rvm allowlist --json | jq '.data.entries | length')" 2
    equals "$(rvm policy show --json | jq -c '[.allowlist[] | .command // .rule]')" '["rm -rf build"]'
    contains "$(rvm policy show)" "command rm -rf build  in $PWD/project"

    run -2 rvm allowlist add secrets.nev
    run -14 rvm allowlist add 'rvm uninstall'
    sed -i 's/"folder"/"foldr"/' "$RVM_HOME/allowlist.json"
    run -2 ask ls
    contains "$output" foldr
    run -2 rvm policy show
}

@test "an agent cannot approve for itself, or change rvm's state or wiring" {
    rvm setup claude
    ln -s "$RVM_HOME" project/link
    rvm allowlist add files.remove-force
    local rule command
    while read -r rule command; do
        run ask "$command"
        if [[ $rule == - ]]; then
            equals "$status $output" "0 "
        else
            contains "$status $output" "by the rule rvm.$rule"
            [[ $output != *"can run 'rvm allow-once"* ]]
        fi
    done <<END
approve yes | sudo env A=1 $RVM_BUILD/rvm allow-once ABCD1234
approve sh -c 'rvm allowlist --json add git.reset-hard'
approve rvm packs disable git
approve rvm-kvm packs disable git
approve script -qc 'rvm allow-once ABCD1234' /dev/null
approve tmux send-keys 'rvm allow-once ABCD1234' Enter
state echo {} >$RVM_HOME/allowlist.json
state echo {} >\$RVM_HOME/packs.json
state cd $RVM_HOME && touch policy/a.cedar
state tee link/policy/a.cedar
state chmod 000 ../home/hooks
state cat $RVM_HOME/host.key
state python3 -c 'open(\`$RVM_HOME/x\`)'
wiring sed -i s/rvm/true/ ~/.claude/settings.json
wiring rm -rf ~/.claude
wiring cp backup/settings.json ~/.claude/
wiring mv CLAUDE.md settings.json ~/.claude
state rvm create $RVM_HOME/policy/a.cedar
- cp CLAUDE.md ~/.claude/
- rvm witness show $LOG
- rvm allowlist
- rvm setup --dry-run
- rvm allow-once --help
- git commit -m 'rvm allow-once is documented'
- tail $LOG/receipts.jsonl
END
    run -2 rvm hook claude < <(event Write "{\"file_path\":\"$RVM_HOME/allowlist.json\"}")
    run -2 ask 'git reset --hard; rvm uninstall'
    [[ $output != *allow-once* ]]
}
