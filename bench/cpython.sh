#!/usr/bin/env bash
# Every module of CPython's regression suite, in the micro guest and natively on the same files.
# It takes most of an hour. Verdicts and logs stay in bench-results/cpython; with RESUME=1, only
# the modules that have no verdict there are run.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"
# shellcheck source=tests/cpython/suite.bash
source "$RVM_SOURCE/tests/cpython/suite.bash"

export MODULE_SECONDS LOGS=$RESULTS/cpython NATIVE_ROOT=$DISK/root

# As root with no network, and with only the capabilities that stay inside the sandbox: the suite
# sets the clock if it may.
module_natively() {
    local capability confinement=(--unshare-{net,pid,ipc,uts} --cap-drop ALL)
    ((EUID == 0)) || confinement+=(--unshare-user --uid 0 --gid 0)
    for capability in CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETGID SETUID NET_BIND_SERVICE; do
        confinement+=(--cap-add "CAP_$capability")
    done
    timeout "$MODULE_SECONDS" bwrap "${confinement[@]}" --die-with-parent --new-session \
        --hostname localhost --bind "$NATIVE_ROOT" / --dev /dev --proc /proc \
        --perms 1777 --tmpfs /tmp --chdir /tmp --clearenv --setenv PATH /usr/bin --setenv HOME /root \
        --setenv LANG C.UTF-8 python3 -m test -W "$1" </dev/null 2>&1 | cat >"$2"
    verdict_of "$2"
}

# compare MODULE
compare() {
    local side
    for side in in_guest natively; do
        [[ -s $LOGS/$1.$side ]] || "module_$side" "$1" "$LOGS/$1.$side.log" >"$LOGS/$1.$side"
    done
}

[[ ${RESUME-} ]] || rm -rf "$LOGS"
mkdir -p "$LOGS" suite
cd suite
pack_suite
cp -a "$(base_root python)" "$NATIVE_ROOT"
cp -a "$LAYER/." "$NATIVE_ROOT"
rvm run suite.rvf --key rvforge-publisher.pub -- --list-tests </dev/null >modules

# Many modules mostly sleep, so more run at once than there are cores.
export -f compare module_in_guest module_natively verdict_of
# shellcheck disable=SC2016 # the inner shell expands it
xargs --max-procs=$(($(nproc) + 1)) --max-args=1 bash -c 'compare "$0"' <modules

passing=0
both=0
while read -r module; do
    [[ $(<"$LOGS/$module.natively") == passed ]] || continue
    passing=$((passing + 1))
    if [[ $(<"$LOGS/$module.in_guest") == passed ]]; then
        both=$((both + 1))
    else
        echo "$module: $(<"$LOGS/$module.in_guest") in the guest"
    fi
done <modules
echo "Of $(wc -l <modules) modules, $passing pass natively, and $both of those pass in the guest."
verdict "Failing in the guest alone" "$(jq -n "100 - 100 * $both / $passing")" 10 percent
