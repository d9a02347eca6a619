# What the guest's files do that has no twin on the host: layers, payloads, limits and grants.
# shellcheck disable=SC2016 # the scripts are for the guest's shell
# shellcheck disable=SC2154 # bats sets stderr

load guest

make_base() {
    busybox_root base
    mkdir -p base/{etc,usr/lib,was_folder}
    ln -s usr/lib base/lib
    echo lower | tee base/{etc/both,etc/lower,usr/lib/lower,was_folder/x,was_file} >/dev/null
    rvm create base.rvf --root base -- /bin/busybox >/dev/null
}

make_top() {
    mkdir -p top/{etc,lib,was_file,many} payloads/inner
    echo upper | tee top/{etc/both,etc/upper,lib/upper,was_folder,was_file/y} >/dev/null
    seq 20000 | tee top/numbers >payloads/inner/numbers
    touch top/many/name{1..600}
    cp /bin/busybox payloads/echo
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    export RVM_HOME=$PWD/home TOP=$PWD/top
    rvm init --keygen >/dev/null
    make_base
    make_top
    rvm create guest.rvf --root top --base base.rvf --from payloads --cap filesystem \
        --with "$(command -v git)" --with "$(command -v sqlite3)" -- /bin/busybox env >/dev/null
}

setup() {
    needs_machine
    enter_scratch
    mkdir granted
}

# shell [RUN_OPTION...] SCRIPT: with granted/ as /workspace.
shell() {
    in_guest --base "$BATS_FILE_TMPDIR/base.rvf" --grant "filesystem=$PWD/granted:/workspace:rw" \
        "${@:1:$#-1}" -- sh -ec "${*: -1}"
}

# converse SCRIPT: runs it beside the test. `hear LINE` expects its next line; `answer` ends a `read`.
converse() {
    mkfifo to_guest from_guest
    shell "$1" <to_guest >from_guest 2>&1 3>&- &
    exec 7>to_guest 8<from_guest
}

hear() {
    local line
    read -r line <&8
    equals "$line" "$1"
}

answer() {
    echo >&7
}

@test "folders of the layers merge, and anything else hides what is below" {
    run -0 shell 'echo /etc/* /was_file/*; cat /etc/both /etc/lower /was_folder; ls /many | wc -l'
    equals "$output" $'/etc/both /etc/lower /etc/upper /was_file/y\nupper\nlower\nupper\n600'
}

@test "a folder over a lower layer's symlink shows both" {
    run -0 shell 'cat /lib/lower /lib/upper /usr/lib/lower'
    equals "$output" $'lower\nupper\nlower'
}

@test "names from the layers can be removed and moved, and stay so" {
    run -0 shell 'before=$(stat -c %i /etc/lower)
        rm /etc/both; mv /etc /moved; mkdir /etc; rmdir /many 2>/dev/null || echo kept
        rm -r /many; echo /etc/* /moved/* /man*
        echo more >>/moved/lower; cat /moved/lower; test "$(stat -c %i /moved/lower)" = "$before"'
    equals "$output" $'kept\n/etc/* /moved/lower /moved/upper /man*\nlower\nmore'
}

@test "a file of a layer or a payload is changed in place" {
    local edit='printf XY | dd of="$0" bs=1 seek=8191 conv=notrunc 2>/dev/null
        truncate -s 20001 "$0"; truncate -s 30000 "$0"; echo end >>"$0"; sha256sum <"$0"'
    cp "$TOP/numbers" expected
    local expected
    expected=$(sh -c "$edit" expected)
    run -0 shell --env "EDIT=$edit" 'sh -c "$EDIT" /numbers; sh -c "$EDIT" /agent/inner/numbers'
    equals "$output" "$expected"$'\n'"$expected"
}

@test "a payload can be executed" {
    run -0 shell '/agent/echo mapped'
    equals "$output" mapped
}

@test "a full writable layer gives ENOSPC, and removing files makes room" {
    run -0 shell --memory 16M 'cd /tmp; dd if=/dev/zero of=all bs=64k && exit 1
        rm all; head -c 8000000 /dev/zero >again'
    contains "$output" "dd: error writing 'all': No space left on device"
    run -0 shell --memory 16M 'cd /tmp; n=0; while true >$n; do n=$((n + 1)); done; test $n -gt 1000'
    contains "$output" "No space left on device"
}

@test "ps, free and mount read /proc" {
    run -0 shell --memory 64M 'sleep 60 & until grep -q "(sleep) S" /proc/$!/stat; do :; done
        ps -o stat,comm; free -m; mount; cat /proc/self/maps; tr "\0" "\n" </proc/$$/environ'
    contains "$output" "S    sleep"
    [[ $output =~ Mem:\ +6[0-4]\  ]]
    contains "$output" "on /workspace type 9p (rw)"
    [[ $output =~ r-xp\ [^/]*/bin/busybox && $output =~ \[stack\] ]]
    contains "$output" "HOME=/root"
}

@test "/sys lists the one processor" {
    run -0 shell 'cd /sys/devices/system/cpu; grep . *'
    equals "$output" $'online:0\npossible:0\npresent:0'
}

@test "the next open sees what the host has changed" {
    mkdir granted/folder
    echo one >granted/folder/file
    converse 'cd /workspace; for n in 1 2 3; do cat folder/file; read -r x; done; echo folder/*'
    hear one
    echo two >granted/folder/file
    answer
    hear two
    mv granted/folder granted/old && mkdir granted/folder && echo six >granted/folder/file
    answer
    hear six
    mv granted/folder/file granted/folder/renamed
    answer
    hear folder/renamed
    wait
}

@test "a write has reached the host when it returns, and an open file sees the host's" {
    converse 'exec 3>>/workspace/log 4</workspace/log; echo guest >&3; cat <&4; read -r x
        echo again >&3; cat <&4'
    hear guest
    equals "$(<granted/log)" guest
    echo host >>granted/log
    answer
    hear host
    hear again
    wait
}

@test "a granted file larger than the guest's memory is read and copied" {
    head -c 24000001 /dev/urandom >granted/large
    shell --memory 16M 'cp /workspace/large /workspace/copy'
    cmp granted/large granted/copy
}

@test "a program in a granted folder runs, and its symlinks resolve in the guest" {
    cp /bin/busybox granted/cat
    ln -s /etc/both granted/link
    run -0 shell '/workspace/cat /workspace/link'
    equals "$output" upper
}

@test "a read that the quota cuts short is an error, not the end of the file" {
    seq 5000 >granted/numbers
    run --separate-stderr shell --quota read-bytes=6000 'cat /workspace/numbers'
    ((status != 0))
    [[ $(<granted/numbers) == "$output"* && $output != "$(<granted/numbers)" ]]
}

@test "git works in a granted folder" {
    git init -q granted
    shell --workdir /workspace 'cp -r /etc /numbers .; git add .
        git -c user.name=a -c user.email=a@example.org commit -qm first; git gc -q; git fsck'
    git -C granted fsck
    equals "$(git -C granted status --short)$(git -C granted log --format=%s)" first
}

@test "two sqlite processes share a granted database through its write-ahead log" {
    shell --workdir /workspace 'sqlite3 db "pragma journal_mode=wal; create table t(a)"
        fill() { for n in 1 2 3 4 5; do
            sqlite3 -cmd ".timeout 60000" db "insert into t values(randomblob(9000))"; done; }
        fill & fill; wait $!'
    equals "$(sqlite3 granted/db 'pragma integrity_check; select count(*) from t')" $'ok\n10'
}
