#!/usr/bin/env bats
# What the Linux guest finds when it wakes. Only our own VMM saves a machine, and needs standard KVM.

load ../../fork/common

setup() {
    needs_pairing linux kvm
    enter_test
}

# Answers its first client only once it has answered a second. Sets PORT.
start_server() {
    # shellcheck disable=SC2016 # Perl's variables
    perl -MIO::Socket::INET -e '$server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1);
        print $server->sockport, "\n"; close STDOUT;
        ($old, $new) = (scalar $server->accept, scalar $server->accept);
        print $new "new"; print $old "old"; sleep' >port 3>&- &
    # shellcheck disable=SC2034 # for teardown
    OTHER=$!
    eventually test -s port
    PORT=$(<port)
}

@test "each restore has its input, clock, randomness and files, and a waiting read is reset (firecracker#4736)" {
    mkdir -p work/sub
    printf abcdefgh | tee work/sub/{text,gone} >/dev/null
    start_server
    begin --guest linux --memory 64M --grant filesystem=work:/work:rw --grant "network=127.0.0.1:$PORT"
    tell "cd /work/sub" "open 10 text" "read 10 3" "create 11 made" "write 11 one" "open 12 gone" "open 13 ." \
        "connect 20 $PORT" "block 20 9"
    rvm suspend parent
    rvm checkpoint parent -o saved
    cp -r work copy
    printf ABCDEFGH >copy/sub/text
    rm copy/sub/gone

    local before=${EPOCHREALTIME/./} first second
    printf '%s\n' "clock wall" random wakes "read 10 3" "write 11 two" "read 12 1" "count 13" "open 14 made" \
        "read 14 9" "write 20 x" "connect 21 $PORT" "read 21 9" |
        rvm restore saved --grant filesystem=copy:/work:rw --grant "network=127.0.0.1:$PORT" --evidence a >first
    mapfile -t first <first
    equals "${first[0]} ${first[*]:3}" "ECONNRESET 1 DEF ok ESTALE 4 ok onetwo EPIPE ok new"
    ((before <= first[1] && first[1] <= ${EPOCHREALTIME/./}))
    equals "$(decisions a | tr , '\n' | sort | xargs)" "allow fs.list /work/sub allow fs.read /work/sub/made \
allow fs.read /work/sub/text allow fs.write /work/sub/made allow net.connect 127.0.0.1:$PORT"

    printf '%s\n' random "read 10 3" "open 14 /work/sub/text" "open 14 /work/new/sub/text" "read 14 2" \
        "connect 21 $PORT" | rvm restore saved --grant filesystem=copy:/work/new >second
    mapfile -t second <second
    equals "${second[*]:2}" "EACCES ENOENT ok AB ECONNREFUSED"

    rvm resume parent
    eventually grep -qx old out
    tell "read 10 3" "write 11 !" random
    equals "${SAID% *} $(<work/sub/made)" "def ok one!"
    equals "$(printf '%s\n' "${first[2]}" "${second[1]}" "${SAID##* }" | sort -u | wc -l)" 3
}
