# Offers each node's /dev/kvm as the resource rvm.internal/kvm. On a node that has none, the pod
# does not start. It is root only to own the kubelet's folder, and cannot open the device itself.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rvm-kvm-plugin
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: rvm-kvm-plugin}
  template:
    metadata:
      labels: {app: rvm-kvm-plugin}
    spec:
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      containers:
        - name: plugin
          image: localhost/rvm-kvm:0.1.0
          command: [tini, --, kvm-plugin, -count, "1000"]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: kvm, mountPath: /dev/kvm, readOnly: true}
      volumes:
        - name: plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}
        - name: kvm
          hostPath: {path: /dev/kvm, type: CharDevice}
