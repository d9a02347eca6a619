# Where every Job's pods leave their evidence. It is apart from job/, so that it outlives them.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rvm-evidence
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
