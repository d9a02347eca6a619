# One partition a pod, under the "restricted" Pod Security Standard. docs/reference/fleet.md has the steps.
apiVersion: batch/v1
kind: Job
metadata:
  name: agents
spec:
  completionMode: Indexed
  completions: 20
  parallelism: 10
  backoffLimitPerIndex: 2
  # So that two runs of one index never overlap.
  podReplacementPolicy: Failed
  template:
    spec:
      restartPolicy: Never
      # rvm passes SIGTERM to the agent, allows it 10 s, and then closes the log.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        # Set this to the group that owns the nodes' /dev/kvm: stat -c %g /dev/kvm
        supplementalGroups: [107]
      containers:
        - name: rvm
          image: localhost/rvm-kvm:0.1.0
          args:
            - run
            - $(AGENT)
            - --config=/etc/rvm/run.json
            - --evidence=/evidence/$(POD)
            - --nonce=$(JOB)/$(JOB_COMPLETION_INDEX)
            - --env=JOB_COMPLETION_INDEX
          envFrom:
            - configMapRef: {name: rvm-agent}
          env:
            - {name: RVM_HOST_KEY_FILE, value: /secrets/host.key}
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: JOB
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
          resources:
            requests: {memory: 64Mi}
            # The guest's RAM, twice the container and its base, and a little for rvm.
            limits: {memory: 512Mi, rvm.internal/kvm: 1}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/rvm, readOnly: true}
            - {name: key, mountPath: /secrets, readOnly: true}
            - {name: state, mountPath: /var/lib/rvm}
            - {name: work, mountPath: /work}
            - {name: evidence, mountPath: /evidence}
      volumes:
        - name: policy
          configMap: {name: rvm-policy}
        - name: key
          secret: {secretName: rvm-host-key, defaultMode: 0440}
        # In memory, since the key is copied there.
        - name: state
          emptyDir: {medium: Memory}
        - name: work
          emptyDir: {}
        - name: evidence
          persistentVolumeClaim: {claimName: rvm-evidence}
