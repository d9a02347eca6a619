#!/usr/bin/env bats
# The git and files packs guard a partition's host commands, and nothing inside it.

load ../run/common

setup_file() {
    make_agent
    rvm create p.rvf --root root --cap filesystem --cap process -- /bin/busybox >/dev/null
}

setup() {
    needs_machine
    enter_test
    mkdir -p W/a W/b
}

@test "a host command meets the packs under any name, and the guest's own commands do not" {
    echo '{"commands": {"remove": {"path": "rm"}}}' >run.json
    granted=(--key "$PUB" --grant filesystem=W:/w:rw --workdir /w --config run.json)
    granted+=(--grant process=remove)
    run -126 rvm run "$FIXTURES/p.rvf" "${granted[@]}" --evidence ev -- \
        sh -c 'rm -rf b; rvm-cap exec remove a --force -R'
    equals "$(receipts ev 'select(.tool_name == "process.exec") | .rule')" files.remove-force
    equals "$(ls W)" a
    rvm run "$FIXTURES/p.rvf" "${granted[@]}" --no-pack files -- env rvm-cap exec remove -rf a
    equals "$(ls W)" ""
}

@test "a container that does not declare process is launched without those packs" {
    agent --evidence ev -- true
    [[ -e ev/policy/pack-secrets.cedar && ! -e ev/policy/pack-git.cedar ]]
}
