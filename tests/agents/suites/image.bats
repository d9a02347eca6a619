# An imported image in the Linux guest, which has users and terminals.
# shellcheck disable=SC2016 # the guest's shell expands these

load ../../run/common
load ../linux

DESCRIBE=$RVM_BUILD/tests/rvf_describe

setup_file() {
    make_agent
    python3 "$RVM_SOURCE/tests/rvf/oci_images.py" "$DESCRIBE" /nowhere
    rvm create rich.rvf --quiet --oci rich
    rvm create user.rvf --quiet --oci shells:user --cap filesystem 2>/dev/null
}

setup() {
    needs_linux
    enter_test
    AGENT=$FIXTURES/user.rvf
}

@test "Linux sees the tree that umoci unpacks" {
    ((EUID == 0)) || skip "only root can have umoci set owners and make devices"
    (umask 022 && umoci unpack --image "$FIXTURES/rich:latest" bundle)
    AGENT=$FIXTURES/rich.rvf agent --backend "$BACKEND" | sort >seen
    "$DESCRIBE" bundle/rootfs/t | sort | diff --text - seen
    grep -q '^./ping security.capability=01000002002' seen
}

@test "the image's user is measured, has its groups and home, and can use a granted folder" {
    mkdir work
    run -0 --separate-stderr agent --backend "$BACKEND" --evidence ev --grant filesystem=work:/work:rw \
        -- sh -c 'id -u; id -g; id -G; echo $HOME; touch /etc/x || touch /work/x'
    equals "$output $(ls work)" $'1000\n1001\n1001 50\n/home/app x'
    equals "$(jq -r .entry.user ev/launch.json)" app
}

@test "--user replaces it, and a name that the image lacks is an error" {
    equals "$(agent --backend "$BACKEND" --user 7:staff -- sh -c 'echo $(id -u) $(id -G) $HOME')" "7 50 /"
    refuses "lacks the name" -- agent --backend "$BACKEND" --user ghost --evidence ev
    ended_as ev "failed 125 bad_user"
}

@test "a shell on it is root, and has a terminal where the operator has one" {
    run -3 script --quiet --return --command "rvm shell --base $AGENT --workspace . --backend $BACKEND \
        --memory 256M -- -c 'test -t 0 && test -t 1 && exit \$((\$(id -u) + 3))'" /dev/null </dev/null
}
