# The root filesystem, and what root can do with it.
# shellcheck disable=SC2016 # the guest's shell expands these

load common

setup_file() {
    pack_programs "$RVM_BUILD"/tests/guest-programs/musl/{process,memory,ipc,fs}_*
}

# The programs that tests/guest compares with the host's Linux, less those that list the network's
# interfaces, or take long under emulation.
@test "the micro guest's test programs print the same in both guests" {
    needs_machine
    same_as_micro -- sh -c 'cd /bin
        for program in process_* memory_* ipc_pipes ipc_polling ipc_unix fs_locks fs_paths fs_special; do
            "/bin/$program" /tmp || echo "FAILED: $program"
        done'
    (($(wc -l <linux.out) > 500))
    run ! grep FAILED linux.out
}

@test "a base, a container and its payloads make the same tree in both guests" {
    needs_machine
    mkdir -p base/usr/{bin,lib/deep} base/{etc,opt/both} top/{lib/deep,usr/lib,opt/both,bin} payloads/sub
    cp /bin/busybox base/usr/bin/
    base/usr/bin/busybox --install base/usr/bin
    ln -s usr/bin base/bin
    ln -s /usr/lib base/lib
    ln -s nowhere base/tmp
    ln -s /run/resolv.conf base/etc/resolv.conf
    echo base | tee base/{usr/lib/{a,both,deep/b},opt/{both/c,hidden},proc} >/dev/null
    echo top | tee top/{lib/{both,deep/d},usr/lib/e,opt/{both/f,hidden},bin/g} payloads/{p,sub/q} >/dev/null
    head -c 70001 /dev/zero >payloads/odd
    local key=(--key-file "${PUB%.pub}.key" --quiet)
    rvm create base.rvf --root base "${key[@]}"
    export AGENT=$PWD/top.rvf
    rvm create top.rvf --base base.rvf --root top --from payloads --cap filesystem "${key[@]}" -- /bin/env

    same_as_micro --base base.rvf -- sh -ec 'cd /; ls -1 . lib lib/deep; stat -c "%a %n" tmp root agent/p
        grep -R . lib/ usr/lib opt bin/g etc agent/p agent/sub | sort; md5sum agent/odd
        echo new >>lib/a; mv opt moved; rm moved/both/c; ls moved/both; cat lib/a; hostname; umask; ulimit -n'
    contains "$(<linux.out)" $'lib/a:base\nlib/both:top\nlib/deep/b:base\nlib/deep/d:top\nlib/e:top'
    equals "$(tail -n 1 linux.out)" "exit status 0"
}

@test "payloads that are larger than RAM are read where they lie" {
    mkdir -p payloads/sub
    { seq 9999; head -c 40000000 /dev/zero; seq 999; } >payloads/model
    { cat /bin/busybox; head -c 17000000 /dev/zero; } >payloads/sub/echo
    echo small >payloads/note
    AGENT=$PWD/large.rvf
    rvm create "$AGENT" --root "$FIXTURES/root" --from payloads --key-file "${PUB%.pub}.key" --quiet -- /bin/env
    run -0 linux --memory 48M -- sh -ec 'cd /agent; md5sum <model; sub/echo ran; echo more >>note; cat note
        truncate -s 0 model 2>&1 | grep -o Read-only; ls -A . sub'
    equals "$(xargs <<<"$output")" "$(md5sum <payloads/model | xargs) ran small more Read-only .: model note sub sub: echo"
}

@test "programs are mapped from the image, which cannot be written, and a full root is ENOSPC" {
    run -0 --separate-stderr linux --memory 96M -- sh -c '
        md5sum /bin/busybox >/dev/null; awk "/^Cached/ { print int(\$2 / 1024) }" /proc/meminfo
        ls /sys/bus/virtio/devices; cat /sys/bus/virtio/devices/*/device
        for device in /dev/pmem*; do echo x 2>/dev/null >$device || echo read-only; done
        cat /dev/zero 2>&1 >/tmp/all | grep -o "No space"
        echo x 2>&1 >/dev/shm/more | grep -o "No space"; rm /tmp/all; echo x >/dev/shm/more'
    equals "$(xargs <<<"$output")" "0 virtio0 0x0013 read-only read-only No space No space"
}

@test "root can nest a container: namespaces, an overlay, pivot_root, and a cgroup with limits" {
    run -0 --separate-stderr linux -- sh -ec 'cd /sys/fs/cgroup
        echo +memory +pids >cgroup.subtree_control; mkdir inner; echo 20M >inner/memory.max
        mkdir /ram /inner; mount -t tmpfs none /ram; mkdir /ram/upper /ram/work
        unshare -U -r id -u
        unshare -f -m -p -n -u -i sh -ec "echo 0 >/sys/fs/cgroup/inner/cgroup.procs
            mount -t overlay -o lowerdir=/,upperdir=/ram/upper,workdir=/ram/work none /inner
            mount --bind /dev /inner/dev; cd /inner; pivot_root . ram; mount -t proc none /proc; umount -l /ram
            echo \$\$; echo nested >/note; nc 192.0.2.9 80 2>&1 | grep -o unreachable
            tail /dev/zero || echo \$?"
        cat /ram/upper/note; test ! -e /note'
    equals "${lines[*]}" "0 1 unreachable 137 nested"
}
