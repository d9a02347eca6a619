# rvm base: building, listing and replacing bases.

load ../harness
load bases

setup() {
    enter_scratch
}

@test "with no base installed, the list is empty and nothing is created" {
    run -0 rvm base list --json
    equals "$(jq -c .data.bases <<<"$output")" "[]"
    [[ ! -e $RVM_HOME ]]
}

@test "an unknown base or action is refused with the choices" {
    run -2 rvm base build ../ruby
    contains "$output" "choose one of busybox, node, python, toolset"
    run -2 rvm base
    contains "$output" "'list' or 'build NAME'"
}

@test "a rebuild gives the same bytes, whatever the folder or umask, and leaves nothing else" {
    needs_debian
    install_base busybox
    (umask 077 && RVM_HOME="$PWD/other home" rvm base build busybox)
    equals "$(ls -A "other home/bases")" busybox.rvf
    cmp "other home/bases/busybox.rvf" "$RVM_HOME/bases/busybox.rvf"
    run -0 rvm base list --json
    equals "$(jq -r '.data.bases[] | .name + " " + .identity' <<<"$output")" \
        "busybox $(identity_of "$RVM_HOME/bases/busybox.rvf")"
}

@test "an agent still runs after its base has been replaced" {
    needs_debian
    needs_machine
    mkdir -p "$RVM_HOME/bases"
    rvm create "$RVM_HOME/bases/busybox.rvf" --unsigned --with /bin/busybox
    rvm create agent.rvf --unsigned --base busybox -- /bin/busybox echo older
    rvm base build busybox
    equals "$(rvm base list | wc -l)" 2
    run -0 rvm run agent.rvf --identity "$(identity_of agent.rvf)"
    equals "$output" older
}

@test "a failed download says why, and keeps the installed base" {
    mkdir -p tools "$RVM_HOME/bases"
    printf '#!/bin/sh\necho "E: Unable to locate package" >&2\nexit 100\n' >tools/apt-get
    chmod +x tools/apt-get
    echo kept >"$RVM_HOME/bases/python.rvf"
    PATH=$PWD/tools:$PATH run -13 rvm base build python
    contains "$output" "Unable to locate package"
    contains "$output" "apt-get update"
    equals "$(ls -A "$RVM_HOME/bases")" python.rvf
    equals "$(<"$RVM_HOME/bases/python.rvf")" kept
}

@test "a damaged base is named, and the others are still listed" {
    mkdir -p "$RVM_HOME/bases"
    echo damaged >"$RVM_HOME/bases/first.rvf"
    rvm create "$RVM_HOME/bases/second.rvf" --unsigned --with /bin/busybox
    run -0 --separate-stderr rvm base list
    equals "${output%% *}" second
    contains "${stderr:?}" first.rvf
}
