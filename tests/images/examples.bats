# The example agents, made and run as docs/agents.md says, and what the bases give them.

load ../harness
load bases

setup() {
    needs_machine
    needs_debian
    enter_scratch
    EXAMPLES=$RVM_SOURCE/images/examples
    rvm init --keygen >/dev/null
    mkdir work
}

run_agent() {
    rvm run agent.rvf --key rvforge-publisher.pub --timeout 2m "$@"
}

# on_base NAME COMMAND...
on_base() {
    install_base "$1"
    rvm create agent.rvf --quiet --force --base "$1"
    run_agent -- "${@:2}"
}

compile() {
    clang --target=wasm32-wasi -O2 -o agent.wasm "$1"
}

# stock_agent FILE...: a container with these payloads and no entry point, as rvforge makes one.
stock_agent() {
    install_base node
    "$RVM_BUILD/tests/rvf_stock" agent.rvf rvforge-publisher.key filesystem "$@"
    ON_NODE=(--base node --identity "$(identity_of agent.rvf)")
}

@test "the busybox base has applets, users, certificates and time zones" {
    run -0 on_base busybox sh -c 'whoami; TZ=Asia/Tokyo date -d @0 +%H%Z
        grep -m1 BEGIN /etc/ssl/certs/ca-certificates.crt'
    equals "${lines[*]}" "root 09JST -----BEGIN CERTIFICATE-----"
}

@test "a Python agent is small, and reads its granted folder" {
    install_base python
    rvm create agent.rvf --base python --add "$EXAMPLES/python:/app" --cap filesystem \
        -- python3 /app/agent.py
    (($(stat -c %s agent.rvf) < 65536))
    echo "to be or not to be to" >work/a.txt
    run -0 run_agent --grant "filesystem=$PWD/work:/workspace"
    equals "${lines[*]}" "3 to 2 be 1 or"
}

@test "every native module of Python loads, and no library source needs compiling" {
    run -0 on_base python python3 -c '
import importlib.machinery, os, sys
importlib.machinery.SourceFileLoader.source_to_code = None
for name in os.listdir("/usr/lib/python3.11/lib-dynload"):
    __import__(name.split(".")[0])
import asyncio, ctypes, socket, ssl, zoneinfo
ctypes.CDLL("libstdc++.so.6")
print(ssl.create_default_context().cert_store_stats()["x509_ca"] > 100,
      zoneinfo.ZoneInfo("Europe/Oslo"), sys.stdout.encoding,
      sorted(entry[4][0] for entry in socket.getaddrinfo("localhost", "http", type=1)))'
    equals "${lines[-1]}" "True Europe/Oslo utf-8 ['127.0.0.1', '::1']"
}

@test "an agent with numpy and requests runs" {
    install_base python
    local fetch=$EXAMPLES/numpy/fetch
    rvm create agent.rvf --base python --root "$(cached numpy "$(<"$fetch")" "$fetch")/root" \
        --add "$EXAMPLES/numpy/agent.py:/app/" -- python3 /app/agent.py
    run -0 run_agent
    equals "$output" "y = 2.0x + 1.0"
}

@test "a Node agent with node_modules runs" {
    install_base node
    fetch=$EXAMPLES/node/fetch
    rvm create agent.rvf --base node --add "$EXAMPLES/node:/app" --cap filesystem \
        --add "$(cached node_modules "$(cat "$fetch" "$EXAMPLES/node/package.json")" "$fetch")/node_modules:/app/node_modules" \
        -- node /app/agent.js
    touch work/{1.9.0,1.10.0}.txt
    run -0 run_agent --grant "filesystem=$PWD/work:/workspace"
    equals "$output" 1.10.0
}

@test "Node serves and fetches on localhost, and has its locales" {
    run -0 on_base node node --no-warnings -e '
const server = require("http").createServer((_, reply) => reply.end((1234.5).toLocaleString("de")));
server.listen(async () => {
    console.log(await (await fetch("http://localhost:" + server.address().port)).text());
    process.exit();
});'
    equals "$output" 1.234,5
}

@test "a WebAssembly command gets its arguments, and the granted folders and no others" {
    compile "$EXAMPLES/wasm/agent.c"
    stock_agent agent.wasm
    mkdir out
    echo quiet >work/in
    local options=("${ON_NODE[@]}" --grant "filesystem=$PWD/work:/workspace"
        --grant "filesystem=$PWD/out:/my out:rw")
    run -0 run_agent "${options[@]}" -- /workspace/in "/my out/loud"
    equals "$output $(<out/loud)" "copied 6 bytes QUIET"
    run -1 run_agent "${options[@]}" -- /workspace/in /workspace/loud
    run -1 run_agent "${options[@]}" -- /etc/passwd "/my out/passwd"
    equals "$(echo work/* out/*)" "work/in out/loud"
}

@test "a module that traps or is no command says so" {
    echo 'int main(void) { __builtin_trap(); }' >trap.c
    compile trap.c
    stock_agent agent.wasm
    run -134 run_agent "${ON_NODE[@]}"
    contains "$output" "/agent/agent.wasm trapped"

    printf '\0asm\1\0\0\0' >main.wasm
    stock_agent agent.wasm main.wasm
    run -126 run_agent "${ON_NODE[@]}"
    contains "$output" "/agent/main.wasm is not a WASI preview 1 command"
}

@test "without one module to run, the node base says what is wrong" {
    touch a.wasm b.wasm note
    stock_agent a.wasm b.wasm
    run -126 run_agent "${ON_NODE[@]}"
    contains "$output" "call the one to run main.wasm"
    stock_agent note
    run -127 run_agent "${ON_NODE[@]}"
    contains "$output" "name a program after --"
}

@test "numpy/fetch names the Python that it lacks, before it fetches anything" {
    run -1 env PATH="$PWD" "$EXAMPLES/numpy/fetch" debian
    contains "$output" "install it (Debian's python3.11)"
    [[ ! -e debian ]]
}
