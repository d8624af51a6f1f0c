"""Outside schedulers as policies: each bridge starts the real program and translates for it."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("kube-scheduler", f"{__name__}.kubernetes.policy:KubeScheduler")
    registry.policies.add("batsim", f"{__name__}.batsim.policy:Batsim")
