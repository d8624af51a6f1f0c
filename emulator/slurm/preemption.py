"""What becomes of a job that is preempted."""

from emulator.slurm.site import Partition, PreemptMode, Site


def preempt_mode(site: Site, qos: str, partition: Partition) -> PreemptMode:
    if site.preemption.by == "partition":
        return partition.preempt_mode
    if site.preemption.by == "qos":
        return (qos in site.qos and site.qos[qos].preempt_mode) or site.preemption.mode
    return "off"
