"""The real kube-scheduler, on a Kubernetes API that the bridge serves."""
