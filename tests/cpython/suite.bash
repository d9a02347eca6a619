# CPython's own regression suite, as Debian ships it, on the python base.

# shellcheck source=tests/images/bases.bash
source "$RVM_SOURCE/tests/images/bases.bash"

STDLIB=usr/lib/python3.11
MODULE_SECONDS=${MODULE_SECONDS:-600}

# FOLDER/layer gets the tests, and what the base leaves out because only they need it.
fetch_suite() (
    cd "$1" && apt-get download -qq libpython3.11-{stdlib,testsuite} \
        python3-{distutils,lib2to3} || exit
    for package in *.deb; do
        dpkg-deb --extract "$package" all && rm "$package" || exit
    done
    mkdir -p "layer/$STDLIB/lib-dynload"
    (cd "all/$STDLIB" && cp -r --parents test pydoc_data distutils lib2to3 {ctypes,unittest}/test \
        lib-dynload/{_test*,_xx*,xxlimited*,_ctypes_test}.*.so "../../../../layer/$STDLIB/") &&
        rm -r all || exit
    # Or every module would begin by compiling these again.
    python3.11 -m compileall -q --invalidation-mode unchecked-hash -s layer -p / \
        "layer/$STDLIB"/test/{support,libregrtest}
)

suite_layer() {
    local folder
    folder=$(cached cpython-suite "$(declare -f fetch_suite)" fetch_suite) && echo "$folder/layer"
}

# Signs the suite as an agent in the current folder, which becomes RVM_HOME's parent.
pack_suite() {
    LAYER=$(suite_layer) || return
    export LAYER RVM_HOME=$PWD/home
    install_base python && rvm init --keygen >/dev/null &&
        rvm create suite.rvf --base python --root "$LAYER" --workdir /tmp -- python3 -m test >/dev/null
}

# What regrtest's output says of a module: passed, skipped or failed.
verdict_of() {
    if grep -q '^1 test OK\.$' "$1"; then
        echo passed
    elif grep -q '^1 test skipped:$\|^1 test run no tests:$' "$1"; then
        echo skipped
    else
        echo failed
    fi
}

# module_in_guest MODULE LOG: prints the verdict.
module_in_guest() {
    rvm run suite.rvf --key rvforge-publisher.pub --memory 1G --timeout "$MODULE_SECONDS" \
        --env LANG=C.UTF-8 -- -W "$1" </dev/null >"$2" 2>&1
    verdict_of "$2"
}
