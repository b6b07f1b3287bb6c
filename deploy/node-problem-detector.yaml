# Runs bwtest on every GPU node, and sets the node's condition GPULinkProblem. The image is the
# Containerfile's, built on node-problem-detector's own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bwtest
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bwtest
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:node-problem-detector
subjects:
  - kind: ServiceAccount
    name: bwtest
    namespace: kube-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bwtest
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app: bwtest
  template:
    metadata:
      labels:
        app: bwtest
    spec:
      serviceAccountName: bwtest
      # NVIDIA's GPU Operator makes this class and this label. The pod asks for no nvidia.com/gpu,
      # which would keep the GPUs from jobs.
      runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.present: "true"
      hostPID: true # so that --spare-busy sees the processes of other pods
      tolerations:
        - operator: Exists
      volumes:
        - name: results
          hostPath:
            path: /var/lib/bwtest
            type: DirectoryOrCreate
      containers:
        - name: bwtest
          image: bwtest-npd
          imagePullPolicy: IfNotPresent
          command:
            - /node-problem-detector
            - --logtostderr
            - --config.custom-plugin-monitor=/usr/share/bwtest/deploy/node-problem-detector.json
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: BWTEST_OPTIONS
              value: "" # such as --expect-cards=8 --expect-link=gen5x16
          # A pod keeps the driver's libraries that it started with, so it restarts after an upgrade.
          livenessProbe:
            exec:
              command:
                - sh
                - -c
                - v=$(cat /sys/module/nvidia/version) || exit 0; find /usr/lib* -name "libcuda.so.$v" | grep -q .
            periodSeconds: 60
            timeoutSeconds: 20
          securityContext:
            privileged: true # for every GPU, and for the PCI settings in sysfs
          volumeMounts: # open faults must outlast the pod
            - name: results
              mountPath: /var/lib/bwtest
          resources:
            # There are no limits, since a process that is short of CPU or memory proves nothing.
            requests:
              cpu: 10m
              memory: 128Mi
