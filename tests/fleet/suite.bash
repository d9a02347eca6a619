# The manifests of deploy/kubernetes, on the cluster that `run` has started. The cases build on
# one another, in order.
# shellcheck disable=SC2016 # the guest's shell and jq expand these

load ../harness

MANIFESTS=$RVM_SOURCE/deploy/kubernetes
HELD=10 # the index that waits to be deleted

# It may write its result, and by the policy nothing else.
AGENT='
    index=$JOB_COMPLETION_INDEX
    echo "$index" >/work/result
    echo "$index" >/work/forbidden
    trap "exit 143" TERM
    while [ -e "/control/hold-$index" ]; do
        echo waiting
        sleep 5 &
        wait
    done
    echo "agent $(cat /work/result) is done"'

publish() {
    rvm init --keygen --quiet
    dpkg-deb --extract ./*.deb package
    rvm create agent.rvf --base package/usr/lib/rvm-kvm/bases/busybox.rvf --cap filesystem --quiet -- sh -c "$AGENT"
    rvm submit agent.rvf --registry registry --no-base --quiet
    busybox httpd -f -p "$NODE_ADDRESS:8080" -h registry >/dev/null 2>&1 3>&- &
    SERVER=$!
}

# Applies what it reads. The node has no network for pods, so they use its own.
apply_on_node_network() {
    sed 's/^\( *\)containers:$/\1hostNetwork: true\n&/' | kubectl apply -f -
}

# prepare_job FOLDER IDENTITY: a copy of job/, filled in as an operator would, with a key of its own.
prepare_job() {
    cp -r "$MANIFESTS/job" "$1"
    RVM_HOME=$1.key rvm key show >"$1.jwks"
    cp "$1.key/host.key" "$1/"
    printf 'AGENT=%s\nRVM_REGISTRY=http://%s:8080\n' "$2" "$NODE_ADDRESS" >"$1/agent.env"
    sed -i "s/^namePrefix: .*/namePrefix: $1-/" "$1/kustomization.yaml"
    sed -i "s/supplementalGroups: .*/supplementalGroups: [$(stat -c %g /dev/kvm)]/" "$1/job.yaml"
    echo 'forbid (principal, action, resource is File) when { resource.name == "forbidden" };' >>"$1/policy.cedar"
    jq '.grant = [.grant, "filesystem=/evidence/.control:/control"]' "$MANIFESTS/job/run.json" >"$1/run.json"
}

setup_file() {
    cd "$CLUSTER" || return
    export RVM_HOME=$PWD/publisher
    publish
    mkdir -p evidence/.control
    touch "evidence/.control/hold-$HELD"
    prepare_job fleet "sha256:$(sha256sum <agent.rvf | cut -c-64)"
    kubectl apply -f "$MANIFESTS/evidence.yaml" -f - <<END
apiVersion: v1
kind: PersistentVolume
metadata: {name: evidence}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteMany]
  claimRef: {namespace: default, name: rvm-evidence}
  local: {path: $PWD/evidence}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]
END
}

teardown_file() {
    kill "$SERVER"
}

setup() {
    cd "$CLUSTER" || return
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] && return
    kubectl get pods --all-namespaces
    kubectl get events --all-namespaces --field-selector type=Warning | tail
    kubectl logs --selector job-name --tail 5 --prefix | tail -n 20
}

# eventually COMMAND...: the limit only keeps a failing test from hanging.
eventually() {
    local deadline=$((SECONDS + 300))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || return
        sleep 1
    done
}

# logged COUNT TEXT ARG...: `kubectl logs ARG...` has TEXT at least that often.
logged() {
    (($(kubectl logs "${@:3}" | grep -c "$2") >= $1))
}

# payloads FOLDER FILTER
payloads() {
    jq --raw-output ".payload | $2" "$1/receipts.jsonl"
}

@test "the Job's pods meet the restricted Pod Security Standard" {
    kubectl create namespace strict
    kubectl label namespace strict pod-security.kubernetes.io/{enforce,warn}=restricted
    kubectl apply --namespace strict --dry-run=server --warnings-as-errors --kustomize fleet
    run -1 kubectl apply --namespace strict --dry-run=server --warnings-as-errors -f - \
        < <(kubectl kustomize fleet | sed 's/allowPrivilegeEscalation: false/allowPrivilegeEscalation: true/')
    contains "$output" "would violate PodSecurity"
}

@test "the device plugin offers /dev/kvm, and again after the kubelet has removed its socket" {
    apply_on_node_network <"$MANIFESTS/device-plugin.yaml"
    eventually logged 1 offering --namespace kube-system daemonset/rvm-kvm-plugin
    rm /var/lib/kubelet/device-plugins/rvm-kvm.sock
    eventually logged 2 offering --namespace kube-system daemonset/rvm-kvm-plugin
    kubectl wait node/node --timeout 5m --for 'jsonpath={.status.allocatable.rvm\.internal/kvm}=1k'
}

@test "a pod that is deleted midway tells its agent, and closes its log" {
    kubectl kustomize fleet | apply_on_node_network
    local selector=(--selector "batch.kubernetes.io/job-completion-index=$HELD") pod
    eventually logged 1 waiting "${selector[@]}"
    pod=$(kubectl get pods "${selector[@]}" --output 'jsonpath={.items[0].metadata.name}')
    kubectl exec "$pod" -- cat /proc/1/status >status
    grep -qx 'Uid:.1000.*' status
    grep -qx 'CapBnd:.0*' status
    run -2 rvm witness verify "evidence/$pod" --key fleet.jwks

    kubectl delete pod "$pod"
    rm "evidence/.control/hold-$HELD"
    rvm witness verify "evidence/$pod" --key fleet.jwks
    equals "$(payloads "evidence/$pod" 'select(.event == "stopping").signal')" 15
    equals "$(payloads "evidence/$pod" 'select(.exit_code) | "\(.reason) \(.exit_code)"')" "exited 143"
}

@test "each of 20 agents finishes, on KVM, under the ConfigMap's policy, with the shipped programs" {
    kubectl wait job/fleet-agents --for condition=Complete --timeout 10m
    local job pod index finished=()
    job=$(kubectl get job/fleet-agents --output 'jsonpath={.metadata.uid}')
    while read -r pod index; do
        grep -v '^rvm: \|Permission denied' <(kubectl logs "$pod") >answer
        equals "$(tail -n 1 answer)" "agent $index is done"
        rvm witness verify "evidence/$pod" --key fleet.jwks --stdout answer
        rvm attest verify "evidence/$pod" --key fleet.jwks --nonce "$job/$index" --artifact agent.rvf \
            --expect package/usr/share/rvm-kvm/reference/micro-busybox.json
        cmp fleet/policy.cedar "evidence/$pod"/policy/*policy.cedar
        equals "$(payloads "evidence/$pod" 'select(.decision == "deny") | "\(.resource) \(.check)"')" \
            "/work/forbidden policy"
        finished+=("$index")
    done < <(kubectl get pods --selector job-name=fleet-agents --output json |
        jq -r '.items[].metadata | "\(.name) \(.labels["batch.kubernetes.io/job-completion-index"])"')
    equals "$(printf '%s\n' "${finished[@]}" | sort -n | xargs)" "$(seq 0 19 | xargs)"
}

@test "an identity that the registry lacks is refused, with evidence under that Job's own key" {
    prepare_job stray "sha256:$(printf '%064d' 0)"
    sed -i 's/completions: .*/completions: 1/; s/PerIndex: .*/PerIndex: 0/' stray/job.yaml
    kubectl kustomize stray | apply_on_node_network
    kubectl wait job/stray-agents --for condition=Failed --timeout 5m
    equals "$(payloads evidence/stray-* .reason | head -n 1)" container
}

@test "with the Jobs gone, one command verifies the whole fleet against its keys" {
    kubectl delete --cascade=foreground --kustomize fleet
    kubectl delete --cascade=foreground --kustomize stray
    equals "$(kubectl get pods --output name)" ""
    run -0 rvm witness verify evidence/* --key fleet.jwks --key stray.jwks --json
    equals "$(jq -c '[.logs[].exit_code] | group_by(.) | map([.[0], length])' <<<"$output")" \
        '[[0,20],[125,1],[143,1]]'
    run -1 rvm witness verify evidence/* --key fleet.jwks
    sed -i 2d evidence/fleet-agents-3-*/receipts.jsonl
    run -1 rvm witness verify evidence/* --key fleet.jwks --key stray.jwks
    equals "$(grep -c ': invalid' <<<"$output")" 1
}
