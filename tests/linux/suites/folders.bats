# Granted folders, with Linux's own 9P client.
# shellcheck disable=SC2016 # the guest's shell expands these

load common

setup_file() {
    pack_programs "$RVM_BUILD"/tests/guest-programs/musl/memory_maps
}

decisions_in() {
    receipts "$1" 'select(.type == "rvm:decision") | "\(.decision) \(.operation) \(.tool_name) \(.resource)"'
}

@test "the same use of a folder gets the same answers and the same decisions in both guests" {
    needs_machine
    mkdir shelf
    echo fixed >shelf/book
    same_as_micro --grant filesystem=shelf:/shelf --quota write-bytes=300K -- sh -c 'cd /workspace
        echo overwritten >a; echo one >a; echo two >>a; mkdir -p d/e; mv a d/e/b; ln -s d/e/b link; cat link; mv d f
        chmod 755 f/e/b; stat -c "%a %s %u" f/e/b; ls f/e; ln f/e/b hard; rm -r f; cat hard
        flock hard flock -n hard true || echo locked
        cat /shelf/book; echo x >>/shelf/book; rm -f /shelf/book; mkdir /shelf/new; cat /shelf/none
        dd if=/dev/zero of=big bs=100k count=4 2>&1 | grep -o "uota exceeded"; stat -c %s big
        exec 4>>big; for _ in 1 2; do echo x 2>&1 >&4 | grep -o "uota exceeded"; done'
    contains "$(<linux.out)" $'one\ntwo\n755 8 0\nb\n'
    contains "$(<linux.out)" $'uota exceeded\n307180\nuota exceeded\nuota exceeded\n'
    # Linux repeats a refused write where the quota has cut it short.
    diff <(decisions_in micro.ev | uniq) <(decisions_in linux.ev | uniq)
    contains "$(decisions_in linux.ev)" "deny delete fs.delete /shelf/book"
}

@test "programs run from a folder, shared mappings reach the host, and its changes show at once" {
    mkdir work
    cp /bin/busybox work/
    head -c 3000000 /dev/urandom >work/data
    echo old >work/note
    start "${LINUX[@]}" --grant filesystem=work:/work:rw -- sh -ec 'cd /work
        memory_maps /tmp >/tmp/in-ram; memory_maps /work | diff /tmp/in-ram -
        ./busybox cp data copy; cat note; echo ready; read -r line; cat note added; ls data || :'
    echo new >work/replacement
    mv work/{replacement,note}
    echo added >work/added
    mv work/data original
    echo >&7
    exits_with 0
    equals "$(xargs <out)" "old ready new added"
    cmp original work/copy
}

@test "a folder from another partition appears at its path, or aside if it would hide anything" {
    mkdir free system filled
    touch free/a system/b filled/c
    local folder grants=()
    for folder in free:/free system:/etc/system filled:/filled; do
        grants+=(--grant "filesystem=$folder")
    done
    start "${LINUX[@]}" --name helper --grant inter-agent-messaging=lead -- sh -ec 'mkdir /filled
        touch /filled/own; echo ready; rvm-cap receive --wait forever >/dev/null
        find /free /handed /filled -type f | sort | rvm-cap send lead; rvm-cap receive --wait forever'
    run -0 --separate-stderr linux --name lead --grant inter-agent-messaging=helper "${grants[@]}" -- sh -ec '
        for path in /free /etc/system /filled; do rvm-cap delegate helper filesystem=$path >/dev/null; done
        rvm-cap send helper look; rvm-cap receive --wait forever; rvm-cap send helper bye'
    equals "${lines[*]}" "/filled/own /free/a /handed/etc/system/b /handed/filled/c"
    exits_with 0
}
