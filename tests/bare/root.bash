# A Debian 12 that has only its essential packages, and a way into it. ROOT names its folder.

# shellcheck source=deploy/image/debian.bash
source "$RVM_SOURCE/deploy/image/debian.bash"

USER_ID=1000

# as_root [BWRAP_OPTION... --] COMMAND...: with no network, and nothing of this environment.
as_root() {
    bwrap --bind "$ROOT" / --proc /proc --dev /dev --ro-bind /sys /sys --unshare-net --unshare-pid \
        --die-with-parent --clearenv --setenv PATH /usr/sbin:/usr/bin --setenv DEBIAN_FRONTEND noninteractive "$@"
}

# as_user COMMAND...: an ordinary member of KVM's group, in the current folder, which is in ROOT.
as_user() {
    as_root --dev-bind /dev/kvm /dev/kvm --chdir "${PWD#"$ROOT"}" --setenv HOME /home/user \
        --setenv PATH "${USER_PATH:-/usr/bin}" \
        /usr/bin/setpriv --reuid=$USER_ID --regid=$USER_ID --groups="$(stat -c %g /dev/kvm)" "$@"
}

# Unpacked first, since dpkg and the scripts that it runs are among them.
make_root() {
    local folder file
    mkdir -p "$ROOT"/{var/lib/dpkg,opt,proc,dev,sys}
    for folder in bin sbin lib lib64; do
        mkdir -p "$ROOT/usr/$folder"
        ln -s "usr/$folder" "$ROOT/$folder"
    done
    touch "$ROOT/var/lib/dpkg/status"
    fetch_needs "$ROOT/var/lib/dpkg/status" "$ROOT/tmp/new" '?essential' usr-is-merged
    for file in "$ROOT"/tmp/new/*.deb; do
        unpack_package "$file" "$ROOT" --keep-directory-symlink
    done
    echo force-unsafe-io >"$ROOT/etc/dpkg/dpkg.cfg.d/quick"
    as_root sh -c 'dpkg --install --force-depends /tmp/new/*.deb && rm -r /tmp/new'
    as_root useradd --uid $USER_ID --create-home user
}

# install_packages NAME|DEB...: those and what they depend on, but nothing that they recommend.
install_packages() {
    local new=$ROOT/tmp/new each
    fetch_needs "$ROOT/var/lib/dpkg/status" "$new" "$@"
    for each; do
        [[ $each != *.deb ]] || cp "$each" "$new/"
    done
    as_root sh -c 'apt-get install --yes --quiet --no-install-recommends /tmp/new/*.deb'
    rm -r "$new"
}
