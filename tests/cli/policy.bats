#!/usr/bin/env bats
# rvm policy check and schema, and what suggest makes of evidence that nobody signed.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; the names are hostile on purpose

load ../harness

setup() {
    enter_scratch
    echo 'permit (principal, action == Action::"fs.read", resource);' >good.cedar
}

# forge GRANT [ACTION RESOURCE REASON]...: an evidence folder, ev, with those decisions.
forge() {
    local packs=("$RVM_SOURCE"/policy/packs/*)
    mkdir -p ev
    jq -n --arg grant "$1" --args '{grants: {capabilities: [$grant]}, policy: $ARGS.positional}' \
        "${packs[@]/*\//pack-}" >ev/launch.json
    jq -cn --args '$ARGS.positional | range(0; length; 3) as $at | .[$at:] |
        {payload: {type: "rvm:decision", tool_name: .[0], resource: .[1], reason: .[2]}}' \
        "${@:2}" >ev/receipts.jsonl
}

@test "check gives a fault's line and column, with a suggestion, and goes on to the next file" {
    printf '// one\npermit (principal, action == Action::"fs.raed", resource);\n' >action.cedar
    echo 'permit (principal, action, resource is File) when { resource.pth == "/a" };' >attribute.cedar
    run -1 --separate-stderr rvm policy check action.cedar attribute.cedar good.cedar
    contains "$stderr" "action.cedar:2:30: unknown action 'fs.raed'; did you mean 'fs.read'?"
    contains "$stderr" "attribute.cedar:1:"
    contains "$stderr" "did you mean 'path'?"
    equals "$output" "good.cedar: ok, 1 rule"
    run -1 rvm policy check --json action.cedar good.cedar
    equals "$(jq -c '[.ok, (.files[] | [.ok, .line, .column, .rules])]' <<<"$output")" \
        '[false,[false,2,30,null],[true,null,null,1]]'
}

@test "check tells a missing file from a faulty one, and warns of a policy with no permit" {
    run -2 rvm policy check missing.cedar good.cedar
    contains "$output" "name a file of Cedar rules"
    : >empty.cedar
    run -0 rvm policy check empty.cedar
    contains "$output" "it refuses everything"
    run -2 rvm policy chekc good.cedar
    contains "$output" "did you mean 'check'?"
}

@test "a publisher's policy may not see the host's paths" {
    echo 'forbid (principal, action, resource is File) when { resource.host_name == "a" };' >p.cedar
    rvm policy check p.cedar
    run -1 rvm policy check --publisher p.cedar
    contains "$output" "p.cedar:1:"
}

@test "schema prints the shipped schema" {
    rvm policy schema | cmp - "$RVM_SOURCE/policy/rvm.cedarschema"
    rvm policy schema --json | jq -j .schema | cmp - "$RVM_SOURCE/policy/rvm.cedarschema"
}

@test "suggest quotes hostile names for Cedar and for the shell, and says that nothing was verified" {
    local folder=$PWD/$'it\'s $(touch pwned)\n\e[2J' name=$'a"] };\npermit (principal, action, resource);//\e*'
    mkdir "$folder"
    forge "filesystem=$folder:/w:rw" fs.read "/w/${name//\//_}" policy_no_permit \
        fs.read $'/w/.env\npermit (principal, action, resource);' pack_forbids
    rvm policy suggest ev >p.cedar 2>said
    contains "$(<said)" "not verified"
    contains "$(head -1 p.cedar)" "NOT verified"
    run -1 grep $'\e' p.cedar said
    equals "$(rvm policy check p.cedar)" "p.cedar: ok, 1 rule"
    eval "set -- $(sed -n 's|^//   ||p' p.cedar)"
    equals "$*" "--grant filesystem=$folder:/w:ro"
    rvm explain "$@" --policy p.cedar fs.read "/w/${name//\//_}"
    run -1 rvm explain "$@" --policy p.cedar fs.read /w/other
    [[ ! -e pwned ]]
}

@test "suggest leaves out, and names, what should not be allowed" {
    forge "filesystem=$PWD:/w:ro" \
        fs.write /w/.git/hooks/pre-commit missing_right \
        fs.read /w/key reserved \
        fs.read '/w/\xff' policy_no_permit \
        fs.read /w/../etc policy_no_permit \
        net.connect 169.254.169.254:80 not_granted \
        net.connect localhost:22 not_granted \
        net.connect '*:443' not_granted \
        net.connect inside.test:443 private_address \
        process.exec 'sh -c' not_granted \
        future.action a allowed
    run -0 rvm policy suggest ev --json
    equals "$(jq -c '[.verified, .grants, (.notes | length)]' <<<"$output")" '[false,[],11]'
    contains "$output" "host-git.hooks"
    contains "$output" "169.254.169.254:80: its address is not public"
    run -1 grep -v '^//' < <(jq -j .policy <<<"$output")
}

@test "suggest refuses evidence that is damaged or missing" {
    run -2 rvm policy suggest nowhere
    forge filesystem=relative:/w:ro fs.read /w/a allowed
    run -2 rvm policy suggest ev
    contains "$output" "grants is malformed"
    forge model=m fs.read /w/a allowed
    echo '{' >>ev/receipts.jsonl
    run -1 rvm policy suggest ev
    contains "$output" "line 2"
}
