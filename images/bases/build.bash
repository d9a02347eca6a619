#!/bin/bash
# build.bash NAME FOLDER: makes FOLDER/root, the tree of the base NAME, from Debian 12's packages.
# It needs no root and runs no maintainer script. The same packages give the same tree.
set -euo pipefail
shopt -s nullglob
umask 022
export LC_ALL=C

RECIPES=$(cd "${BASH_SOURCE[0]%/*}" && pwd)
LIBRARIES=usr/lib/x86_64-linux-gnu

die() {
    echo "$*" >&2
    exit 1
}

# Everything in a package but these. Its copyright file stays.
UNWANTED=(./usr/share/{man,info,lintian,bug,locale,applications,pixmaps,binfmts,gdb,systemtap}
    ./usr/share/{doc-base,initramfs-tools,menu,gcc} ./usr/include ./etc/{init.d,ld.so.conf.d})

# download PACKAGE...: into ../packages.
download() {
    (cd ../packages && apt-get download --quiet "$@") >../apt.log 2>&1 ||
        die "$(grep -m1 '^E:' ../apt.log); bases need Debian 12's package lists: run 'apt-get update'"
}

# unpack PACKAGE...: into the current folder.
unpack() {
    local file
    download "$@"
    for file in ../packages/*.deb; do
        dpkg-deb --fsys-tarfile "$file" | tar --extract --keep-directory-symlink --no-same-owner \
            --no-same-permissions "${UNWANTED[@]/#/--exclude=}"
        dpkg-deb --show "$file" >>usr/lib/rvm/packages
        rm "$file"
    done
    find usr/share/doc -type f ! -name copyright -delete
    find usr/share/doc -type d -empty -delete
}

lay_out() {
    local folder
    mkdir -p dev etc home proc root run tmp usr/{bin,sbin,lib/rvm,lib64,local/bin} var/tmp
    chmod 1777 tmp var/tmp
    for folder in bin sbin lib lib64; do
        ln -s "usr/$folder" "$folder"
    done
    printf '%s\n' root:x:0:0:root:/root:/bin/sh \
        nobody:x:65534:65534:nobody:/nonexistent:/bin/false >etc/passwd
    printf '%s\n' root:x:0: nogroup:x:65534: >etc/group
    printf '%s\n' '127.0.0.1 localhost rvm' '::1 localhost ip6-localhost' >etc/hosts
    printf '%s\n' 'passwd: files' 'group: files' 'hosts: files dns' >etc/nsswitch.conf
    printf '%s\n' 'multi on' >etc/host.conf
    printf '%s\n' 'NAME="Debian GNU/Linux"' 'PRETTY_NAME="Debian GNU/Linux 12 (rvm base)"' \
        ID=debian VERSION_ID=12 VERSION_CODENAME=bookworm >etc/os-release
    ln -s /proc/mounts etc/mtab
}

# What every base has: BusyBox, CA certificates, time zones, and the names of ports.
add_common() {
    local applet
    unpack busybox-static ca-certificates tzdata netbase
    for applet in $(usr/bin/busybox --list); do
        [[ $applet == busybox ]] || ln -s busybox "usr/bin/$applet"
    done

    mkdir -p etc/ssl/certs usr/lib/ssl
    awk 1 usr/share/ca-certificates/mozilla/*.crt >etc/ssl/certs/ca-certificates.crt
    ln -s /etc/ssl/certs usr/lib/ssl/certs
    ln -s /etc/ssl/certs/ca-certificates.crt usr/lib/ssl/cert.pem
    rm -r etc/ca-certificates usr/share/ca-certificates usr/sbin/update-ca-certificates

    rm -r usr/share/zoneinfo/{right,posix}
    ln -s /usr/share/zoneinfo/Etc/UTC etc/localtime
}

# What a runtime's native packages expect of any Linux, and OpenSSL.
add_c_libraries() {
    unpack libc6 libgcc-s1 libstdc++6 zlib1g libssl3
    rm -r "$LIBRARIES"/{gconv,engines-3}
}

(($# == 2)) || die "usage: ${0##*/} NAME FOLDER"
for tool in apt-get dpkg-deb; do
    command -v "$tool" >/dev/null ||
        die "$tool is missing; build the base on Debian 12 and copy its file here"
done
mkdir -p "$2"
cd "$2"
mkdir root packages
cd root
lay_out
add_common
# shellcheck source=/dev/null # one of the recipes beside this file
source "$RECIPES/$1.bash"
