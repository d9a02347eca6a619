#!/usr/bin/env bats
# Past a limit, the refusal names it. An endless input shows that rvm stops reading there.

load ../run/common

setup_file() {
    make_agent
}

setup() {
    enter_test
}

# is_refused_with TEXT OPTION...
is_refused_with() {
    run ! rvm measure "$AGENT" --key "$PUB" "${@:2}"
    contains "$output" "$1"
}

@test "a file that never ends is refused at its limit" {
    local option
    for option in --policy --config --env-file --key; do
        is_refused_with "/dev/zero is larger than the limit of 1048576 bytes" "$option" /dev/zero
    done
}

@test "nesting and counts are refused with their limits" {
    printf '[%.0s' {1..1000} >deep.json
    is_refused_with "nested more than 64 deep" --config deep.json
    echo "permit (principal, action, resource) when { $(tr '[' '(' <deep.json) };" >deep.cedar
    is_refused_with "64" --policy deep.cedar
    printf '{"cpus": %064d}' 0 | tr 0 1 >long.json
    is_refused_with "more than 63 characters" --config long.json

    local policies=() grants=() n
    echo 'permit (principal, action, resource);' >p.cedar
    mkdir W
    for n in {1..65}; do
        policies+=(--policy p.cedar)
        grants+=(--grant "filesystem=W:/w$n")
    done
    is_refused_with "more than 16 policy files" "${policies[@]:0:34}"
    is_refused_with "64" "${grants[@]}"
}
