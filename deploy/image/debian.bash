# Debian's packages, for a root other than this machine's. None of this needs root or runs a
# maintainer script.

# apt_for STATUS FOLDER ARG...: apt-get, which takes the file STATUS for dpkg's record of what is
# installed, and fetches into FOLDER. Both paths are absolute.
apt_for() {
    mkdir -p "$2/partial"
    env --chdir="$2" apt-get -qq -o "Dir::State::status=$1" -o "Dir::Cache=$2" -o "Dir::Cache::archives=$2" \
        -o Dir::Cache::pkgcache= -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)" "${@:3}" >&2
}

# fetch_needs STATUS FOLDER PACKAGE...: those, and what they depend on that STATUS lacks.
fetch_needs() {
    apt_for "$1" "$2" install --download-only --no-install-recommends "${@:3}"
}

# unpack_package FILE ROOT [TAR_OPTION...]
unpack_package() {
    dpkg-deb --fsys-tarfile "$1" | tar -C "$2" --extract --no-same-owner "${@:3}"
}
