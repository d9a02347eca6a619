#!/usr/bin/env bats
# What the Linux guest finds when it wakes. Only our own VMM saves a machine, and needs standard KVM.

load ../../fork/common

setup() {
    needs_pairing linux kvm
    enter_test
}

begin_linux() {
    begin --guest linux --memory 64M "$@"
}

@test "a child has its own input, clock and randomness, and its files are open again if they may be" {
    mkdir -p work/sub
    printf abcdefgh | tee work/sub/{text,gone} >/dev/null
    begin_linux --grant filesystem=work:/work:rw
    tell "cd /work/sub" "open 10 text" "read 10 3" "create 11 made" "write 11 one" "open 12 gone" "open 13 ."
    equals "$SAID" "ok ok abc ok ok ok ok"
    rvm suspend parent
    cp -r work copy
    printf ABCDEFGH >copy/sub/text
    rm copy/sub/gone

    local forked=${EPOCHREALTIME/./} wall first second rest
    read -r wall first rest <<<"$(child --grant filesystem=copy:/work:rw --evidence a -- "clock wall" random \
        wakes "read 10 3" "write 11 two" "read 12 1" "count 13" "open 14 made" "read 14 9")"
    equals "$rest" "1 DEF ok ESTALE 4 ok onetwo"
    ((forked <= wall && wall <= ${EPOCHREALTIME/./}))
    equals "$(decisions a | tr , '\n' | sort | paste -sd ,)" \
        "allow fs.list /work/sub,allow fs.read /work/sub/made,allow fs.read /work/sub/text,allow fs.write /work/sub/made"

    read -r second rest <<<"$(child --grant filesystem=copy:/work/new -- random "read 10 3" \
        "open 14 /work/sub/text" "open 14 /work/new/sub/text" "read 14 2")"
    equals "$rest" "EACCES ENOENT ok AB"

    rvm resume parent
    tell "read 10 3" "write 11 !" random
    equals "${SAID% *} $(<work/sub/made)" "def ok one!"
    equals "$(printf '%s\n' "$first" "$second" "${SAID##* }" | sort -u | wc -l)" 3
}

@test "a read that waits on a tunnel is reset, and a new tunnel works (firecracker#4736)" {
    # shellcheck disable=SC2016 # Perl's variables
    perl -MIO::Socket::INET -e '$server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1);
        print $server->sockport, "\n"; close STDOUT;
        ($old, $new) = (scalar $server->accept, scalar $server->accept);
        print $new "new"; print $old "old"; sleep' >port 3>&- &
    # shellcheck disable=SC2034 # for teardown
    OTHER=$!
    eventually test -s port
    local port
    port=$(<port)
    begin_linux --grant "network=127.0.0.1:$port"
    tell "connect 10 $port" "block 10 9"
    rvm suspend parent
    equals "$(child --grant "network=127.0.0.1:$port" -- "write 10 x" "connect 11 $port" "read 11 9")" \
        "ECONNRESET EPIPE ok new"
    rvm resume parent
    eventually has_lines_or_gone 4
    equals "$(tail -n 1 out)" old
}
