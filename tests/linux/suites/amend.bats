# Grants that come and go while Linux runs. tests/services has the rest, on the micro guest.

load ../../run/common

setup_file() {
    make_agent
}

setup() {
    enter_test
}

inside() {
    rvm exec box busybox sh -c "$1"
}

@test "a folder is granted, revoked under a writer, and replaced by another" {
    mkdir first second
    echo two >second/file
    start --guest linux --backend qemu-tcg --name box -- sh -c 'echo ready; read -r line'
    rvm grant box filesystem=first:/opt/work:rw
    inside 'yes >/opt/work/log' 2>/dev/null 3>&- 7>&- &
    writer=$!
    eventually test -s first/log
    rvm revoke box filesystem=/opt/work
    size=$(stat -c %s first/log)
    wait "$writer" || true
    equals "$(stat -c %s first/log)" "$size"
    run -1 inside 'cat /opt/work/log'

    rvm grant box filesystem=second:/opt/work
    equals "$(inside 'cat /opt/work/*')" two
    echo >&7
    exits_with 0
    ended_as ev "exited 0 exited"
}
