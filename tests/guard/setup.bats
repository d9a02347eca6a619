load hooks

setup() {
    enter_home
    SETTINGS=$HOME/.claude/settings.json
}

snapshot() {
    (cd "$HOME" && find . -printf '%p %y %m %l\n' -type f -exec sha256sum {} + | sort)
}

@test "setup wires the hosts that are present, once, and uninstall leaves the home as it was" {
    run -0 rvm setup
    contains "$output" "No coding agent was found"
    mkdir -p "$HOME"/{.claude,.cursor,.config/opencode,.pi/agent,.grok,.openclaw,.hermes} bin
    ln -s /bin/true bin/codex
    local before wired PATH=$PWD/bin:$PATH
    before=$(snapshot)
    rvm setup --dry-run
    equals "$(snapshot)" "$before"
    equals "$(rvm setup --json | jq -c '[.data.hosts[].outcome] | [length, unique]')" '[8,["added"]]'
    wired=$(snapshot)
    equals "$(rvm setup --json | jq -c '[.data.hosts[].outcome] | unique')" '["unchanged"]'
    equals "$(snapshot)" "$wired"
    equals "$(jq -c '[.version, .hooks.preToolUse[0].failClosed]' "$HOME/.cursor/hooks.json")" '[1,true]'
    rvm uninstall
    equals "$(snapshot)" "$before"
}

@test "settings keep every byte, however they are laid out" {
    mkdir "$HOME"/{.claude,.cursor}
    local text
    while IFS= read -r text; do
        printf '%b' "$text" | tee original "$HOME/.cursor/hooks.json" >"$SETTINGS"
        rvm setup
        equals "$(rvm setup --json | jq -c '[.data.hosts[].outcome] | unique')" '["unchanged"]'
        [[ $text == *[/,]\\n* ]] || jq -e '.hooks.PreToolUse[-1].hooks[0].command' "$SETTINGS"
        [[ $text != *\\r* ]] || run -1 grep -v $'\r$' "$SETTINGS"
        rvm uninstall
        cmp original "$SETTINGS"
        cmp original "$HOME/.cursor/hooks.json"
    done <<'END'

{}
{ }\n
{\n}\n
{"z":1.10,"big":12345678901234567890,"a":"\\u00e9 // }","hooks":{}}
\xef\xbb\xbf{\r\n\t"hooks": {\r\n\t\t"PreToolUse": [],\r\n\t\t"preToolUse": [ ]\r\n\t}\r\n}\r\n
{"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[{"command":"log /bin/rvm hook claude"}]}]}}
// mine /\n{\n    "a": 1 // why /\n    /* more */\n}\n
{\n  "hooks": {\n    "Stop": [],\n  },\n}
{ // nothing yet /\n}
END
}

@test "links, modes, and what the user changes afterwards are kept" {
    mkdir "$HOME"/{.claude,.codex}
    echo '{"model": "a"}' | tee dotfile >other-name
    chmod 664 dotfile
    ln -s "$PWD/dotfile" "$SETTINGS"
    ln other-name "$HOME/.codex/hooks.json"
    (umask 077 && rvm setup)
    equals "$(stat -c %a dotfile) $(readlink "$SETTINGS")" "664 $PWD/dotfile"
    grep -q 'hook codex' other-name

    jq '.hooks.PreToolUse[0].hooks |= [.[0] + {timeout: 5}, {command: "mine"}] | .theme = "x"' dotfile >edited
    cp edited dotfile
    mkdir "it's here"
    cp "$RVM_BUILD/rvm" "it's here"
    contains "$("it's here/rvm" setup claude)" updated
    local command
    command=$(jq -r '.hooks.PreToolUse[].hooks[] | select(.timeout == 5).command' dotfile)
    event Bash '{"command":"ls"}' | env -u RVM_HOME sh -c "$command"
    verify "$LOG"
    rm "it's here/rvm"
    run -2 sh -c "$command"
    rvm uninstall
    equals "$(jq -c '[.model, .hooks.PreToolUse[].hooks, .theme]' dotfile)" '["a",[{"command":"mine"}],"x"]'
}

@test "a file that cannot be merged into is left alone, and the other hosts are wired" {
    mkdir -p "$HOME"/{.claude,.codex,.pi/agent/extensions}
    local text
    for text in '{"a": 1' '[]' '{"hooks": []}' '{"hooks": {"PreToolUse": {}}}' '{"a":1,"a":2}'; do
        echo "$text" >"$SETTINGS"
        run -12 rvm setup
        contains "$output" "$SETTINGS"
        equals "$(<"$SETTINGS")" "$text"
    done
    [[ -f $HOME/.codex/hooks.json ]]
    echo mine >"$HOME/.pi/agent/extensions/rvm.js"
    run -12 rvm setup pi
    rvm uninstall pi
    equals "$(<"$HOME/.pi/agent/extensions/rvm.js")" mine
}

@test "the plugins of OpenClaw and Hermes block as their hosts expect" {
    PATH=$OUTER_PATH needs_peers
    rvm setup openclaw hermes
    run -0 env PATH="$OUTER_PATH" node --input-type=module -e "
        import plugin from '$HOME/.openclaw/extensions/rvm/index.js';
        plugin.register({ async on(name, hook) {
            for (const command of ['ls', 'git reset --hard'])
                console.log(name, (await hook({ toolName: 'exec', params: { command } }))?.block);
        } });"
    equals "$output" $'before_tool_call undefined\nbefore_tool_call true'
    cd "$HOME/.hermes/plugins"
    run -0 python3 -Bc "
import rvm, types
def register_hook(name, hook):
    for command in 'ls', 'git reset --hard':
        print(name, (hook(tool_name='terminal', args={'command': command}) or {}).get('action'))
rvm.register(types.SimpleNamespace(register_hook=register_hook))"
    equals "$output" $'pre_tool_call None\npre_tool_call block'
}

@test "scan lists what would have been refused, and writes nothing" {
    mkdir -p "$HOME"/{.claude/projects/p,.codex/sessions/2026,.pi/agent/sessions}
    cat >"$HOME/.claude/projects/p/a.jsonl" <<'END'
{"type":"user","cwd":"/p","message":{"content":"never git reset --hard"}}
{"cwd":"/p","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"ls"}},{"type":"tool_use","name":"Read","input":{"file_path":".env"}}]}}
{"cut short
END
    cat >"$HOME/.codex/sessions/2026/b.jsonl" <<'END'
{"type":"turn_context","payload":{"cwd":"/q"}}
{"payload":{"type":"function_call","name":"exec_command","arguments":"{\"cmd\":\"rm -rf \\u001b[2Jx\"}"}}
{"payload":{"type":"custom_tool_call","name":"apply_patch","input":"*** Add File: .env\n+A"}}
END
    echo '{"message":{"content":[{"type":"toolCall","name":"bash","arguments":{"command":"pwd"}}]}}' \
        >"$HOME/.pi/agent/sessions/c.jsonl"
    run -0 rvm scan --json
    equals "$(jq -c '.data | [.transcripts, .calls, (.refusals[] | [.host, .line, .folder, .rule])]' <<<"$output")" \
        '[3,5,["claude",2,"/p","secrets.env"],["codex",2,"/q","files.remove-force"],["codex",3,"/q","secrets.env"]]'
    contains "$output" "a.jsonl: 1 lines, from line 3"
    contains "$(rvm scan --host codex)" 'rm -rf \x1b[2Jx'
    jq -n '{messages: [{parts: [{type: "tool", tool: "read", state: {input: {filePath: "/.env"}}}]}]}' >export.json
    contains "$(rvm scan export.json)" "1 of 1 calls"
    run -11 rvm scan nonesuch
    [[ ! -e $RVM_HOME ]]
}

@test "scan passes over a line that is too long, says so, and judges the next" {
    echo '{}' >long.jsonl
    truncate --size +257M long.jsonl
    printf '\n%s' '{"type":"tool_use","name":"Read","input":{"file_path":"/.env"}}' >>long.jsonl
    run -0 rvm scan long.jsonl
    contains "$output" "long.jsonl:3: secrets.env"
    contains "$output" "long.jsonl: line 2 is longer than 256 MiB"
}

@test "doctor names each fault with its remedy" {
    faults() {
        rvm doctor --json | jq -r --arg check "$1" '.checks[] | select(.check == $check and .remedy) | "\(.status): \(.detail): \(.remedy)"'
    }
    mkdir "$HOME"/{.claude,.codex}
    contains "$(faults hooks)" "warning: Claude Code is here, and is not wired: run 'rvm setup claude'"
    [[ ! -e $RVM_HOME ]]
    rvm setup
    contains "$(faults hooks)" "enter /hooks"
    echo "[hooks.state.\"$HOME/.codex/hooks.json:pre_tool_use:0:0\"]" >"$HOME/.codex/config.toml"
    ask ls
    equals "$(faults hooks)$(faults keys)$(faults 'hook log')$(faults policy)" ""

    sed -i 's/^{/{"disableAllHooks": true,/' "$SETTINGS"
    contains "$(faults hooks)" "remove disableAllHooks"
    flip_byte "$LOG/receipts.jsonl" 70
    contains "$(faults 'hook log')" "problem: receipts.jsonl line 1"
    mkdir "$RVM_HOME/bases"
    echo junk >"$RVM_HOME/bases/python.rvf"
    contains "$(faults images)" "rvm base build python"
    chmod 644 "$RVM_HOME/host.key"
    contains "$(faults keys)" "chmod 600"
    cp "$RVM_BUILD/rvm" .
    run -1 ./rvm doctor
    contains "$output" "cannot use $PWD/rvm-vmm"
    contains "$output" "wired to another rvm"
}
