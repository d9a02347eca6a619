#!/usr/bin/env bats
# What the host's programs are built with, what their memory holds, and what their jails allow.
# tests/vmm/jail_test.c and tests/run/qemu.bats try the VMM's and QEMU's from inside.
# shellcheck disable=SC2016 # jq expands these

load secrets

PROBE=$RVM_BUILD/tests/jail_probe

@test "every host program is position-independent, with full RELRO, stack protection and fortify" {
    local program checked=()
    for program in "$RVM_BUILD"/{rvm,rvm-*,librvm-verify.so}; do
        [[ -f $program && ! $program =~ (\.debug|\.pc|-micro|-cap|-linux|-initramfs)$ ]] || continue
        echo "$program"
        readelf --wide --file-header --program-headers --dynamic "$program" >layout
        grep -q 'Type: *DYN' layout
        grep -q GNU_RELRO layout
        grep -q 'FLAGS.*BIND_NOW' layout
        grep -q 'GNU_STACK.* RW ' layout
        run -1 grep 'LOAD.* RWE \|TEXTREL' layout
        checked+=("${program##*/}")
    done
    contains " ${checked[*]} " " rvm rvm-fetch rvm-http rvm-keeper "
    contains " ${checked[*]} " " rvm-vmm "

    nm --dynamic "$RVM_BUILD/rvm" >names
    grep -q __stack_chk_fail names
    grep -q __snprintf_chk names
    # A small program may need neither, and a static one has both from the C library: ask the flags.
    jq -r --arg source "$RVM_SOURCE/" '.[] | select(.file | ltrimstr($source) | test("^(tests|bench|guest|/)|\\.S$") | not) |
        select(.command | contains(" -nostdinc ") | not) |
        [(.command | test(" -D_FORTIFY_SOURCE=[23] ") and test(" -O[23] ") and test(" -fstack-protector-strong ")), .file] | @tsv' \
        "$RVM_BUILD/compile_commands.json" >files
    equals "$(grep -v ^true files)" ""
    grep -q vmm/main.c files
}

@test "no key or secret is in the memory of the VMM, a keeper, a host command or an MCP server" {
    keeps_its_secrets
}

@test "a host command and an MCP server open no file, make no socket, run no program and signal nobody" {
    needs_machine
    mkdir W outside
    cp /bin/busybox outside/program
    sleep 600 3>&- &
    export SUPERVISOR=$! # for teardown
    local attempts="write $PWD/W/own read $RVM_HOME/host.key write $PWD/outside/new udp - signal $! run $PWD/outside/program"
    jq -n --arg probe "$PROBE" --arg script "$PROBE $attempts >$PWD/W/server" '{commands: {probe: {path: $probe}},
        mcp: {tools: {command: "/bin/sh", args: ["-c", $script], read_paths: [$probe]}}}' >config.json
    agent --config config.json --grant filesystem=W:/w:rw --grant process=probe --grant mcp=tools -- \
        sh -c "rvm-cap exec probe $attempts >/w/command; rvm-cap mcp tools || true" <<<"$INITIALIZE"
    equals "$(<W/command)" "ok EACCES EACCES EACCES EPERM EACCES"
    equals "$(<W/server)" "$(<W/command)"
}
