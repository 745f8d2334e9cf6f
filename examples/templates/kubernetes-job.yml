# Checks one node: set the name, the node, the image and the claim, then `kubectl create -f` this file.
# The Job succeeds only on a pass. A pod that stays Pending found fewer free GPUs than it asks for.
apiVersion: batch/v1
kind: Job
metadata:
  name: assay-gpu-node-1
spec:
  backoffLimit: 0 # A retry would hide an intermittent fault.
  activeDeadlineSeconds: 3600 # On SIGTERM assay still writes its reports.
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/hostname: gpu-node-1
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        # A node is usually cordoned while it is checked.
        - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
      containers:
        - name: assay
          image: registry.example.com/assay:tag # Built from assay's Dockerfile, and pushed by you.
          command: [assay, run]
          args:
            - --backend=cuda
            - --policy=/opt/assay/share/assay/policies/ci-pool.json
            - --out=/reports/$(NODE)
          env:
            # Set ASSAY_LIBTORCH to check another LibTorch than that of the image's python3.
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources:
            limits:
              nvidia.com/gpu: 8 # The expected device count; expect.devices in the policy must agree.
          volumeMounts:
            - {name: reports, mountPath: /reports}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: assay-reports}
        # NCCL needs more shared memory than a container's 64 MiB.
        - name: shm
          emptyDir: {medium: Memory}
