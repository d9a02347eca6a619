# The toolset base: a Debian whose apt and dpkg work, with compilers, git and a container runtime.
# No maintainer script is run, so this recipe writes dpkg's records and does what those scripts would.

WANTED=('?essential' apt usr-is-merged mawk busybox-static ca-certificates tzdata netbase
    gcc g++ libc6-dev make pkgconf patch git curl less procps ripgrep unzip xz-utils crun)
DPKG=var/lib/dpkg

# What apt would install on a system that has nothing.
list_packages() {
    touch ../nothing
    apt-get install --simulate --no-install-recommends -o Dir::State::status="$PWD/../nothing" \
        -o Dir::Cache::pkgcache= "${WANTED[@]}" | awk '$1 == "Inst" {print $2}'
}

# record_status CONTROL_FOLDER
record_status() {
    local path
    sed '1a Status: install ok installed' "$1/control"
    if [[ -s $1/conffiles ]]; then
        echo Conffiles:
        while read -r path; do
            [[ ! -f .$path ]] || echo " $path $(md5sum <".$path" | cut -d' ' -f1)"
        done <"$1/conffiles"
    fi
    echo
}

# record_triggers PACKAGE FILE
record_triggers() {
    local directive trigger listener
    while read -r directive trigger; do
        [[ $directive == interest* ]] || continue
        listener=$1
        [[ $directive != *-noawait ]] || listener+=/noawait
        if [[ $trigger == /* ]]; then
            echo "$trigger $listener" >>"$DPKG/triggers/File"
        else
            echo "$listener" >>"$DPKG/triggers/$trigger"
        fi
    done <"$2"
}

# install_package FILE
install_package() {
    local name=${1##*/} control=../control part
    name=${name%%_*}
    dpkg-deb --control "$1" "$control"
    ! grep -q '^Multi-Arch: same' "$control/control" || name+=:amd64
    dpkg-deb --fsys-tarfile "$1" | tar --extract --verbose --quoting-style=literal \
        --keep-directory-symlink --no-same-owner --no-same-permissions \
        --exclude=./usr/share/{man,info,lintian,locale}/'*' |
        sed 's|^\./$|./.|; s|^\.||; s|/$||' >"$DPKG/info/$name.list"
    record_status "$control" >>"$DPKG/status"
    [[ ! -f $control/triggers ]] || record_triggers "$name" "$control/triggers"
    rm "$control/control"
    for part in "$control"/*; do
        mv "$part" "$DPKG/info/$name.${part##*/}"
    done
    dpkg-deb --show "$1" >>usr/lib/rvm/packages
    rm -r "$control" "$1"
}

install_packages() {
    local packages file
    mapfile -t packages < <(list_packages)
    download "${packages[@]}"
    mkdir -p "$DPKG"/{info,triggers,updates}
    echo 1 >"$DPKG/info/format"
    # Without this, dpkg's first run would fire every trigger.
    touch "$DPKG/triggers/Unincorp"
    for file in ../packages/*.deb; do
        install_package "$file"
    done
    find usr/share/doc -type f ! -name copyright -delete
}

# alternative NAME PROGRAM
alternative() {
    update-alternatives --quiet --root "$PWD" --install "/usr/bin/$1" "$1" "$2" 20
}

configure_system() {
    local kind
    cp usr/share/base-passwd/passwd.master etc/passwd
    cp usr/share/base-passwd/group.master etc/group
    cp usr/share/base-files/profile etc/
    cp usr/share/base-files/dot.bashrc root/.bashrc
    cp usr/share/base-files/dot.profile root/.profile
    cp usr/share/debianutils/shells etc/
    for kind in auth account password session session-noninteractive; do
        echo "${kind%-*} required pam_unix.so" >"etc/pam.d/common-$kind"
    done
    (cd usr/share/ca-certificates && printf '%s\n' mozilla/*.crt) >etc/ca-certificates.conf

    mkdir -p mnt opt srv run/lock var/{mail,opt} usr/share/man/man{1..8} \
        usr/local/{etc,include,lib,sbin,share,src}
    rmdir var/{run,lock}
    ln -s /run var/run
    ln -s /run/lock var/lock
    chmod 1777 tmp var/tmp run/lock

    alternative awk /usr/bin/mawk
    alternative cc /usr/bin/gcc
    alternative c++ /usr/bin/g++
    alternative which /usr/bin/which.debianutils
    alternative pager /usr/bin/less
    alternative vi /usr/lib/rvm/vi
    alternative editor /usr/lib/rvm/vi
    rm -f var/log/alternatives.log
}

configure_tools() {
    # There is no init to start a service, and RAM is all the disk that there is.
    printf '%s\n' '#!/bin/sh' 'exit 101' >usr/sbin/policy-rc.d
    chmod +x usr/sbin/policy-rc.d
    echo 'APT::Install-Recommends "false";' 'APT::Keep-Downloaded-Packages "false";' \
        'Acquire::Languages "none";' >etc/apt/apt.conf.d/50rvm
    printf 'deb http://deb.debian.org/%s main\n' 'debian bookworm' 'debian bookworm-updates' \
        'debian-security bookworm-security' >etc/apt/sources.list
    # A granted folder's owner means nothing in the guest.
    printf '%s\n' '[safe]' 'directory = *' >etc/gitconfig
}

# Of BusyBox, only the editor stays.
find usr/bin -lname busybox -delete
ln -s /usr/bin/busybox usr/lib/rvm/vi
rm usr/lib/rvm/packages
install_packages
configure_system
configure_tools
