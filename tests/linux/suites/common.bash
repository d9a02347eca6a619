# A boot costs about a second, so each case puts many checks in one.

load "${BASH_SOURCE[0]%/*}/../../guest/mock"
load "${BASH_SOURCE[0]%/*}/../../run/common"

export AGENT=$FIXTURES/guest.rvf
export PROGRAMS=$RVM_SOURCE/tests/linux/programs
BACKEND=${RVM_LINUX_BACKEND:-qemu-tcg}
LINUX=(--guest linux --backend "$BACKEND" --timeout 20m)

# pack_programs PROGRAM...: AGENT is BusyBox with those, and whatever is in $FIXTURES/root already.
pack_programs() {
    busybox_root "$FIXTURES/root"
    (($# == 0)) || cp "$@" "$FIXTURES/root/bin/"
    pack_root "$FIXTURES/root" --cap network --cap inter-agent-messaging
    rvm key show >host.jwks
}

# linux [RUN_OPTION...] -- COMMAND...
linux() {
    agent "${LINUX[@]}" "$@"
}

# same_as_micro [RUN_OPTION...] -- COMMAND...: each guest has an empty /workspace. The transcripts
# are in micro.out and linux.out, and the evidence in micro.ev and linux.ev.
same_as_micro() {
    local guest options=(--timeout 20m)
    for guest in micro linux; do
        rm -rf granted && mkdir granted
        transcript agent "${options[@]}" --evidence "$guest.ev" \
            --grant "filesystem=$PWD/granted:/workspace:rw" "$@" >"$guest.out"
        options=("${LINUX[@]}")
    done
    sed -i '/^rvm: /d' micro.out linux.out
    diff --unified=1 micro.out linux.out
}

setup() {
    needs_pairing linux "$BACKEND"
    enter_test
}

teardown_file() {
    [[ -z ${MOCK:-} ]] || kill "$MOCK"
}
