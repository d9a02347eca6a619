# Unmodified clients reach a granted server by name.

load mock
load ../images/bases

setup_file() {
    start_mock
    cd "$BATS_FILE_TMPDIR" && RVM_HOME=$PWD/home rvm init --keygen >/dev/null
    export CONTAINER=agent.rvf URL=http://mock.test:$PORT
}

# pack CREATE_OPTION... -- ENTRY...
pack() {
    rvm create agent.rvf --cap network --key-file "$BATS_FILE_TMPDIR/rvforge-publisher.key" "$@"
}

# pack_on BASE ENTRY...
pack_on() {
    needs_debian
    install_base "$1"
    pack --base "$1" --add "$BATS_TEST_DIRNAME/programs:/app" -- "${@:2}"
}

@test "Python's urllib and asyncio" {
    pack_on python python3 /app/clients.py
    run -0 --separate-stderr by_name -- "$PORT"
    equals "$output" $'hello from the mock\n20 echoes\nEACCES'
    equals "$(decisions)" "allow mock.test:$PORT"$'\n'"deny other.test:$PORT"
}

@test "the name server, asked directly" {
    pack_on python python3 /app/names.py
    run -0 by_name
    equals "$(decisions)" ""
}

@test "Node's fetch, and c-ares" {
    pack_on node node --no-warnings /app/clients.js
    run -0 by_name -- "$URL/hello"
    equals "$output" $'hello from the mock\n198.18.0.1'
}

@test "Go's resolver, in a root with no /etc" {
    pack --add "$RVM_BUILD/tests/guest-programs/runtime-go:/bin/" -- /bin/runtime-go
    run -0 by_name -- "mock.test:$PORT"
    equals "$output" "dialled: <nil>"
}

@test "curl" {
    pack --with /usr/bin/curl -- /usr/bin/curl
    run -0 by_name -- --silent --show-error "$URL/hello"
    equals "$output" "hello from the mock"
}

@test "git" {
    export HOME=$PWD GIT_CONFIG_NOSYSTEM=1
    git init --quiet "$WWW/project"
    git -C "$WWW/project" -c user.name=A -c user.email=a@mock.test commit --quiet --allow-empty -m First
    git -C "$WWW/project" update-server-info
    pack --with /bin/busybox --with /usr/bin/git --with /usr/lib/git-core/git-remote-http -- /bin/busybox
    run -0 --separate-stderr by_name -- \
        sh -c "git clone --quiet $URL/project/.git /tmp/copy && git -C /tmp/copy log --format=%s"
    equals "$output" First
}
