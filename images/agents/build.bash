#!/bin/bash
# build.bash NAME FOLDER: makes FOLDER/root, the layer that `rvm agent NAME` puts over a base.
# NAME.sh becomes its entry point, /opt/NAME/start, and NAME.bash fetches what that starts.
set -euo pipefail
umask 022
export LC_ALL=C

RECIPES=$(cd "${BASH_SOURCE[0]%/*}" && pwd)

die() {
    echo "$*" >&2
    exit 1
}

# unpack_npm PACKAGE@VERSION SHA512: into the current folder. Nothing of the package is run.
unpack_npm() {
    local file=$SCRATCH/package.tgz
    command -v npm >/dev/null || die "npm is missing, and this recipe fetches $1 with it"
    (cd "$SCRATCH" && npm pack --loglevel=error --ignore-scripts "$1" >/dev/null && mv ./*.tgz "$file")
    [[ $(sha512sum <"$file") == "$2  -" ]] || die "$1 is not the package that the recipe names"
    tar --extract --gzip --file "$file" --strip-components=1 --no-same-owner --no-same-permissions
    rm "$file"
}

(($# == 2)) || die "usage: ${0##*/} NAME FOLDER"
mkdir -p "$2/root/opt/$1"
SCRATCH=$(cd "$2" && pwd)
# So that npm takes no folder above this one for a project, and reads no settings there.
echo '{}' >"$SCRATCH/package.json"
cd "$SCRATCH/root/opt/$1"
install -m 755 "$RECIPES/$1.sh" start
# shellcheck source=/dev/null # one of the recipes beside this file
source "$RECIPES/$1.bash"
