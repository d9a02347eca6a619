# The programs in programs/ print the same, and end the same, in the guest as on Linux.

load guest

setup_file() {
    export ROOT=$BATS_FILE_TMPDIR/root
    busybox_root "$ROOT"
    cp -r "$RVM_BUILD"/tests/guest-programs/{glibc,musl} "$ROOT/"
    pack_root "$ROOT"
}

setup() {
    needs_machine
    enter_scratch
}

# compare_family PREFIX FOLDER: each program gets FOLDER to work in.
compare_family() {
    local program failed=0
    for program in "$ROOT"/{glibc,musl}/"$1"_*; do
        rm -rf granted && mkdir granted
        same_as_linux "$ROOT" --grant "filesystem=$PWD/granted:/workspace:rw" -- \
            "${program#"$ROOT"}" "$2" || failed=1
        equals "$(tail -n1 linux.out)" "exit status 0" || failed=1
    done
    return "$failed"
}

@test "a difference from Linux fails the comparison" {
    run -1 same_as_linux "$ROOT" -- uname -r
    contains "$output" "+6.1.0-rvm"
}

@test "processes, threads, signals and clocks behave as on Linux" {
    compare_family process /tmp
}

@test "memory behaves as on Linux" {
    compare_family memory /tmp
}

@test "pipes, sockets and polling behave as on Linux" {
    compare_family ipc /tmp
}

@test "files in the writable layer behave as on Linux" {
    compare_family fs /tmp
}

@test "files in a granted folder behave as on Linux" {
    compare_family fs /workspace
}

@test "BusyBox's shell and applets behave as on Linux" {
    same_as_linux "$ROOT" -- sh -c "$(<"$BATS_TEST_DIRNAME/programs/applets.sh")"
}
