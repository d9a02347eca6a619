# Which backend the demo and the tests run agents on. rvm itself never chooses one unasked.

kvm_is_usable() {
    [[ -r /dev/kvm && -w /dev/kvm ]]
}

# Where there is no KVM and no backend was named, names emulation, and says so.
choose_backend() {
    [[ -z ${RVM_BACKEND:-} ]] && ! kvm_is_usable || return 0
    export RVM_BACKEND=qemu-tcg
    echo "KVM is not usable here, so agents run with --backend qemu-tcg (RVM_BACKEND=qemu-tcg)." >&2
    echo "That is QEMU's emulation, which is slower and is not a security boundary." >&2
    if [[ -e /dev/kvm ]]; then
        echo "For KVM, join the group that owns /dev/kvm (sudo usermod -aG kvm \$USER), and log in again." >&2
    else
        echo "For KVM, turn on virtualisation, or pass /dev/kvm into this container." >&2
    fi
}
