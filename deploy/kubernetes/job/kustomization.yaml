# Copy this folder, add a host.key, fill in agent.env, and: kubectl apply -k FOLDER
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Each batch needs its own, or deleting one would take a policy that another shares.
namePrefix: batch1-
resources: [job.yaml]
configMapGenerator:
  - name: rvm-agent
    envs: [agent.env]
  - name: rvm-policy
    files: [policy.cedar, run.json]
secretGenerator:
  - name: rvm-host-key
    files: [host.key]
