#!/usr/bin/env bats
# rvm explain 'COMMAND', rvm packs and rvm policy show. commands_test.c has the table of commands.
# shellcheck disable=SC2154 # bats sets $stderr

load ../harness

setup() {
    enter_scratch
}

rule_for() {
    rvm explain --json "$@" | jq -r '.rule.id // .reason'
}

@test "a command is judged and not run, and a refusal names its rule and a safer way" {
    run -0 rvm explain 'touch made'
    [[ ! -e made ]]
    run -1 rvm explain $'ls && git reset --hard "\e[2J"'
    contains "$output" git.reset-hard
    contains "$output" "git stash"
    [[ $output != *$'\e'* ]]
    run -1 rvm explain --json 'cat .env'
    equals "$(jq -r '[.decision, .reason, .tool_name, .resource] | join(" ")' <<<"$output")" \
        "deny pack_forbids fs.read $PWD/.env"
    equals "$(rule_for --cwd .ssh 'cat work')" secrets.ssh
    run -0 rvm explain 'ls a.rvf'
    for request in fs.read fs.raed a.rvf ''; do
        run -2 rvm explain "$request"
    done
    run -2 --separate-stderr rvm explain git status
    contains "$stderr" "one quoted word"
}

@test "packs are switched for the host alone, all or none, and a damaged list refuses" {
    enabled() { rvm packs --json | jq -r '[.data.packs[] | select(.enabled).name] | join(" ")'; }
    equals "$(enabled)" "files git secrets"
    run -2 --separate-stderr rvm packs disable git secret
    contains "$stderr" "did you mean 'secrets'?"
    equals "$(enabled)" "files git secrets"

    rvm packs disable git
    rvm packs enable host-git
    equals "$(enabled)" "files host-git secrets"
    run -0 rvm explain 'git reset --hard'
    equals "$(rule_for 'echo >.git/config')" host-git.config
    equals "$(rule_for --grant process=git process.exec git reset --hard)" git.reset-hard

    echo '{"version": 2, "packs": {}}' >"$RVM_HOME/packs.json"
    run -2 --separate-stderr rvm explain ls
    contains "$stderr" packs.json
}

@test "the user's files forbid, ask for approval, or with a permit deny by default" {
    mkdir -p "$RVM_HOME/policy"
    before=$(rvm policy show --json | jq -r .policy_digest)
    cat >"$RVM_HOME/policy/mine.cedar" <<'END'
@id("no-publish") @safer("use CI")
forbid (principal, action, resource is Command)
when { resource.program == "npm" && resource.subcommand == "publish" && principal.name != "ci" };
@id("ask") @approval("a push needs a person")
permit (principal, action, resource is Command) when { resource.subcommand == "push" };
END
    run -0 rvm explain ls
    run -1 rvm explain 'sudo npm publish'
    contains "$output" "use CI"
    run -0 rvm explain --agent ci 'npm publish'
    run -1 rvm explain 'git push'
    contains "$output" require_approval
    equals "$(rule_for 'git push; git clean -f')" git.clean-force
    run -0 rvm policy show
    contains "$output" no-publish
    contains "$output" git.reset-hard
    [[ $output != *"$before"* ]]

    echo 'permit (principal, action, resource == Command::"ls");' >"$RVM_HOME/policy/only.cedar"
    run -0 rvm explain 'cd src && ls 2>/dev/null'
    equals "$(rule_for 'ls | wc')" policy_no_permit
    echo 'permit (' >"$RVM_HOME/policy/only.cedar"
    run -2 --separate-stderr rvm explain ls
    contains "$stderr" only.cedar:
}
