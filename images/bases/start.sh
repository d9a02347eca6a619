#!/bin/sh
# The node base's entry point, for a container that names none: runs the WebAssembly module among
# its payloads, or if there is none, the command that it is given.

modules=$(find /agent -type f -name '*.wasm' 2>/dev/null)
case $modules in
'')
    [ $# -gt 0 ] && exec "$@"
    echo "the container has no entry point and no .wasm payload; name a program after --" >&2
    exit 127
    ;;
*'
'*)
    modules=/agent/main.wasm
    if [ ! -f $modules ]; then
        echo "the container has several .wasm payloads; call the one to run main.wasm" >&2
        exit 126
    fi
    ;;
esac
exec /usr/bin/node --no-warnings /usr/lib/rvm/wasi.js "$modules" "$@"
