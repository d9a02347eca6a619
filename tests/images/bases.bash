# The bases, for any suite. Each is built once for each state of its inputs, in the build folder.

# cached NAME COMMAND...: prints a folder that `COMMAND... FOLDER` has filled, now or earlier.
cached() {
    local digest folder
    digest=$(cd "$RVM_SOURCE" && LC_ALL=C && cat images/bases/* images/examples/*/fetch cli/base.c \
        rvf/* tests/cpython/suite.bash | sha256sum | cut -c1-16)
    folder=$RVM_BUILD/bases/$1
    # The rig runs as another user, who can only read the build folder: so no lock for this.
    [[ -e $folder/$digest ]] && echo "$folder" && return
    mkdir -p "$RVM_BUILD/bases"
    (
        flock 9
        [[ -e $folder/$digest ]] && exit
        rm -rf "$folder" && mkdir "$folder" && "${@:2}" "$folder" >&2 &&
            chmod -R a+rX "$folder" && touch "$folder/$digest"
    ) 9>"$folder.lock" && echo "$folder"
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
    home=$(cached "$1" build_base_in "$1") && echo "$home/bases/$1.rvf"
}

# install_base NAME: into RVM_HOME.
install_base() {
    local file
    file=$(base_file "$1") && mkdir -p "$RVM_HOME/bases" && ln -sf "$file" "$RVM_HOME/bases/"
}

# base_root NAME: prints the path of the same tree as a folder. Do not change it.
base_root() {
    local folder
    folder=$(cached "$1-tree" "$RVM_SOURCE/images/bases/build.bash" "$1") && echo "$folder/root"
}

identity_of() {
    echo "sha256:$(sha256sum <"$1" | cut -d' ' -f1)"
}
