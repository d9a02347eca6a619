# The bases, for any suite. Each is built once for each state of its inputs, in the build folder.

# cached NAME INPUTS COMMAND...: prints a folder that `COMMAND... FOLDER` has filled, now or earlier.
# The text INPUTS stands for all that the result depends on.
cached() {
    local folder
    folder=$RVM_BUILD/bases/$1-$(sha256sum <<<"$2" | cut -c1-16)
    # The rig runs as another user, who can only read the build folder: so no lock for this.
    [[ -e $folder/done ]] && echo "$folder" && return
    mkdir -p "$RVM_BUILD/bases"
    (
        flock 9
        [[ -e $folder/done ]] && exit
        find "$RVM_BUILD/bases/" -maxdepth 1 -regex ".*/$1-[0-9a-f]+\(.lock\)?" -mtime +0 \
            ! -name "${folder##*/}*" -exec rm -rf {} +
        rm -rf "$folder" && mkdir "$folder" && "${@:3}" "$folder" >&2 &&
            chmod -R a+rX "$folder" && touch "$folder/done"
    ) 9>"$folder.lock" && echo "$folder"
}

# recipe_of NAME: all that the tree of a base depends on.
recipe_of() {
    (cd "$RVM_SOURCE/images/bases" && cat build.bash "$1.bash" start.sh wasi.js)
}

# Changes when rvm packs the same files as other bytes, and not with each change to its source.
packing_digest() {
    local scratch
    scratch=$(mktemp -d)
    (cd "$scratch" && cp "$RVM_SOURCE/LICENSE" . && chmod 644 LICENSE &&
        rvm create sample.rvf --unsigned --quiet --add LICENSE:/a/b && identity_of sample.rvf)
    rm -r "$scratch"
}

needs_debian() {
    compgen -G '/var/lib/apt/lists/*_bookworm_main_binary-amd64_Packages*' >/dev/null ||
        skip "apt has no lists of Debian 12's packages"
}

build_base_in() {
    RVM_HOME=$2 rvm base build "$1" --quiet
}

# base_file NAME: prints the path of what `rvm base build NAME` makes.
base_file() {
    local home
    home=$(cached "$1" "$(recipe_of "$1" && packing_digest)" build_base_in "$1") && echo "$home/bases/$1.rvf"
}

# install_base NAME: into RVM_HOME.
install_base() {
    local file
    file=$(base_file "$1") && mkdir -p "$RVM_HOME/bases" && ln -sf "$file" "$RVM_HOME/bases/"
}

# base_root NAME: prints the path of the same tree as a folder. Do not change it.
base_root() {
    local folder
    folder=$(cached "$1-tree" "$(recipe_of "$1")" "$RVM_SOURCE/images/bases/build.bash" "$1") &&
        echo "$folder/root"
}

identity_of() {
    echo "sha256:$(sha256sum <"$1" | cut -d' ' -f1)"
}
