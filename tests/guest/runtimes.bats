# Real tools and runtimes print the same, and end the same, in the guest as on Linux.

load guest
load ../images/bases

setup_file() {
    export TOOLS=$BATS_FILE_TMPDIR/tools
    busybox_root "$TOOLS"
    cp "$RVM_BUILD/tests/guest-programs/runtime-go" "$TOOLS/bin/"
    ldd /usr/bin/{git,sqlite3} | grep -o '/[^ :]*' | sort -u | xargs cp --parents -Lt "$TOOLS"
    ln -s git "$TOOLS/usr/bin/git-upload-pack"
    pack_root "$TOOLS"
}

setup() {
    needs_machine
    enter_scratch
}

# script_in FOLDER NAME [RUN_OPTION...]
script_in() {
    rm -rf granted && mkdir granted
    same_as_linux "$TOOLS" --grant "filesystem=$PWD/granted:/workspace:rw" "${@:3}" -- \
        sh -c "cd $1; $(<"$BATS_TEST_DIRNAME/programs/$2")"
    equals "$(tail -n1 guest.out)" "exit status 0"
}

# program_on BASE INTERPRETER NAME
program_on() {
    needs_debian
    install_base "$1"
    rvm create agent.rvf --base "$1" --key-file "$BATS_FILE_TMPDIR/rvforge-publisher.key" -- env
    # shellcheck disable=SC2016 # the inner shell expands these
    CONTAINER=agent.rvf same_as_linux "$(base_root "$1")" -- \
        sh -c 'printf %s "$2" >"$1" && exec "$0" "$1"' "$2" "/tmp/$3" "$(<"$BATS_TEST_DIRNAME/programs/$3")"
    equals "$(tail -n1 guest.out)" "exit status 5"
}

@test "git, in the writable layer and in a granted folder" {
    script_in /tmp git.sh
    # Making a repository writes its config, which the default packs keep from an agent.
    script_in /workspace git.sh --no-pack host-git
}

@test "sqlite, in the writable layer and in a granted folder" {
    script_in /tmp sqlite.sh
    script_in /workspace sqlite.sh
}

@test "a static Go program with goroutines" {
    same_as_linux "$TOOLS" -- runtime-go
    equals "$(tail -n1 guest.out)" "exit status 5"
}

@test "Python with threads, subprocesses and asyncio" {
    program_on python python3 runtime.py
}

@test "Node with workers and child processes" {
    program_on node node runtime.js
}
