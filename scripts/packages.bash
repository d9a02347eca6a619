# What each ./dev command needs, and how what is missing gets installed.
# shellcheck disable=SC2034 # ./dev reads the lists

BUILD_PACKAGES=(cmake ninja-build gcc libc6-dev libsodium-dev libssl-dev libcjson-dev libfdt-dev
    libseccomp-dev libxxhash-dev musl-tools libhttp-parser-dev libcurl4-openssl-dev libtss2-dev libarchive-dev
    cpio)
KERNEL_PACKAGES=(linux-source-6.12 make patch flex bison bc libelf-dev xz-utils)
PACKAGING_PACKAGES=(dpkg-dev libvirt-dev)
IMAGE_PACKAGES=(umoci golang-go golang-google-grpc-dev)
DEMO_PACKAGES=(busybox-static)
TEST_PACKAGES=(libcmocka-dev bats jq busybox-static erofs-utils bubblewrap clang lld
    wasi-libc libclang-rt-dev-wasm32 python3.11-minimal git sqlite3 golang-go golang-golang-x-mod-dev pkg-config swtpm tpm2-tools openssl curl
    umoci skopeo zstd python3 qemu-system-x86 libvirt-dev)
SLOW_PACKAGES=(chromium systemd libvirt-daemon libvirt-clients xz-utils zsh mandoc iproute2)
FUZZ_PACKAGES=(libclang-rt-14-dev llvm-14)
LINT_PACKAGES=(clang-format clang-tidy shellcheck flake8 golang-google-grpc-dev)
BENCH_PACKAGES=(time busybox-static hyperfine jq bubblewrap runsc umoci python3)

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "dev: there is no sudo here; as root, run: $*" >&2
        exit 1
    fi
}

# need_packages NAME...
need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "dev: this is not Debian, so install your system's equivalents of: $*" >&2
        return
    fi
    local installed name missing=()
    installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package};' "$@" 2>/dev/null) || true
    for name; do
        [[ ";$installed" == *";installed $name;"* ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0

    echo "dev: installing ${missing[*]}" >&2
    local install=(env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet
        --no-install-recommends "${missing[@]}")
    # The package lists may be absent or stale.
    as_root "${install[@]}" && return
    as_root apt-get update --quiet
    as_root "${install[@]}"
}

# Tests build bases, and fetch the rig's kernel, from Debian's packages without installing them.
need_package_lists() {
    command -v apt-get >/dev/null || return 0
    compgen -G '/var/lib/apt/lists/*_Packages*' >/dev/null || as_root apt-get update --quiet
}

# The independent implementations that the tests compare rvm with. Node may come from anywhere.
need_peers() {
    command -v node >/dev/null || need_packages nodejs
    command -v npm >/dev/null || need_packages npm
    if [[ tests/peers/package-lock.json -nt tests/peers/node_modules/.package-lock.json ]]; then
        npm ci --prefix tests/peers --ignore-scripts --no-audit --no-fund
    fi
}
