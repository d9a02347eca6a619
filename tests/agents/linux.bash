# Sets BACKEND to the best on which this machine runs the Linux guest.
needs_linux() {
    export BACKEND=qemu-tcg
    ! has_hardware_kvm || [[ ! -w /dev/kvm ]] || BACKEND=kvm
    needs_pairing linux "$BACKEND"
}
