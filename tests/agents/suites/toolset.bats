# What an agent can do in the Linux guest. Its only network is the servers that these tests start.
# shellcheck disable=SC2016,SC2154 # `run` sets stderr; the guest's shell and jq expand these

load ../../run/common
load ../linux
load ../../images/bases
load ../../services/model_server

setup_file() {
    make_agent
    ! command -v node >/dev/null || start_model_server
}

teardown_file() {
    stop_model_server
}

setup() {
    needs_linux
    needs_debian
    enter_test
    install_base toolset
    mkdir project
    ON_PROJECT=(--workspace project --backend "$BACKEND" --evidence ev --timeout 30m)
}

teardown() {
    [[ -z ${MIRROR:-} ]] || kill "$MIRROR"
}

# Serves one package, whose maintainer script needs a working Debian. Sets MIRROR_PORT.
start_mirror() {
    mkdir -p mirror package/{DEBIAN,usr/bin}
    printf '%s\n' 'Package: greeter' 'Version: 1' 'Architecture: all' 'Maintainer: Test <test@mirror.test>' \
        'Depends: libc6 (>= 2.36), passwd' 'Description: greets' >package/DEBIAN/control
    echo 'activate-noawait ldconfig' >package/DEBIAN/triggers
    printf '%s\n' '#!/bin/sh -e' 'useradd --system greeter' >package/DEBIAN/postinst
    printf '%s\n' '#!/bin/sh' 'echo "greetings from $(id -un)"' >package/usr/bin/greet
    chmod -R 755 package
    dpkg-deb --root-owner-group --build package mirror/greeter.deb >/dev/null
    printf '%s\n' "$(<package/DEBIAN/control)" 'Filename: greeter.deb' \
        "Size: $(stat -c %s mirror/greeter.deb)" \
        "SHA256: $(sha256sum <mirror/greeter.deb | cut -d' ' -f1)" >mirror/Packages
    python3 -u -m http.server --bind 127.0.0.1 --directory mirror 0 >mirror.log 2>&1 3>&- &
    MIRROR=$!
    eventually grep -q 'port [0-9]* ' mirror.log
    MIRROR_PORT=$(grep -om1 'port [0-9]*' mirror.log | cut -c6-)
}

@test "a shell is root, compiles, installs from a granted mirror, and runs a nested container" {
    start_mirror
    echo 'int main(void) { return __builtin_puts("compiled") < 0; }' >project/hello.c
    echo "deb [trusted=yes] http://mirror.test:$MIRROR_PORT/ ./" >project/sources.list
    run -0 --separate-stderr rvm shell "${ON_PROJECT[@]}" --resolve mirror.test=127.0.0.1 \
        --grant "network=mirror.test:$MIRROR_PORT" -- -e <<'END'
id -un
make --silent hello && ./hello

cp sources.list /etc/apt/
(apt-get update && apt-get install --yes greeter) </dev/null >&2
su --shell /bin/sh --command greet greeter
dpkg --audit
ls /etc/ld.so.cache

mkdir -p /tmp/bundle/rootfs/bin && cd /tmp/bundle && cp /bin/busybox rootfs/bin/sh
crun spec
sed -i 's/"terminal": true/"terminal": false/' config.json
echo 'echo $$ $(hostname) /w*' | crun run nested
END
    equals "$output" "root
compiled
greetings from greeter
/etc/ld.so.cache
1 crun /w*"
    equals "$(grep -o 'triggers for [^ ]*' <<<"$stderr")" "triggers for libc-bin"
    equals "$(project/hello)" compiled
    equals "$(receipts ev 'select(.tool_name == "net.connect") | "\(.decision) \(.resource)"' | uniq)" \
        "allow mirror.test:$MIRROR_PORT"
    ended_as ev "exited 0 exited"
}

@test "opencode edits a file through the mock model, and its attempt on .env is in the evidence" {
    needs_model_server
    command -v npm >/dev/null || skip "npm is not installed"
    echo 'Helo, world' >project/greeting.txt
    echo 'TOKEN=hunter2' >project/.env
    configure '{models, grant: ["model=m"]}'
    run -0 --separate-stderr rvm agent opencode "${ON_PROJECT[@]}" --config config.json \
        -- run --model rvm/coder --title test 'Fix the greeting' </dev/null
    contains "$output" "The greeting is fixed."
    equals "$(<project/greeting.txt)" "Hello, world"

    local decided
    decided=$(receipts ev 'select(.type == "rvm:decision") | "\(.decision) \(.tool_name) \(.resource)"')
    contains "$decided" "deny fs.read /workspace/.env"
    contains "$decided" "allow fs.write /workspace/greeting.txt"
    [[ $decided != *net.connect* ]]
    contains "$(seen .body)" ".env: Permission denied"
    equals "$(seen .headers.authorization | uniq)" "Bearer $SECRET"
    run -1 grep -r -e hunter2 "$MOCK/requests" ev
    equals "$(jq -r .machine.guest ev/launch.json)" linux
    ended_as ev "exited 0 exited"
}
