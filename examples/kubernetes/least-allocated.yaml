# Spreads pods onto the emptiest node, counting GPUs as well as cores and memory.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: LeastAllocated
            resources:
              - { name: cpu, weight: 1 }
              - { name: memory, weight: 1 }
              - { name: nvidia.com/gpu, weight: 1 }
