"""A FIFO scheduler for whole-GPU jobs that speaks the protocol with pyzmq and msgpack alone.

emulator run external &
python examples/client.py tcp://127.0.0.1:5555
"""

import sys

import msgpack
import zmq


def decide(nodes: dict, jobs: dict) -> dict:
    free = {n: node["capacity"]["gpu"] if node["up"] else 0 for n, node in nodes.items()}
    for job in jobs.values():
        for node, _, count in job["placement"]:
            free[node] = max(0, free[node] - count)
    allocate = {}
    for job in jobs.values():
        if job["placement"]:
            continue
        needed = job["roles"]["worker"]["requested"]
        if needed > sum(free.values()):
            break
        placement = []
        for node in free:
            if count := min(needed, free[node]):
                placement.append([node, "worker", count])
                free[node] -= count
                needed -= count
        allocate[job["id"]] = {"placement": placement}
    return allocate


def main(endpoint: str) -> None:
    socket = zmq.Context().socket(zmq.DEALER)
    socket.connect(endpoint)
    triggers = ["arrival", "completion", "release", "node"]
    hello = {"protocol": 1, "name": "python-fifo", "triggers": triggers}
    socket.send(msgpack.packb([0, "scheduler", "hub", "hello", hello]))
    nodes, jobs, proposed = {}, {}, {}
    while True:
        t, _, _, kind, payload = msgpack.unpackb(socket.recv())
        if kind == "welcome":
            nodes = {node["id"]: node for node in payload["nodes"]}
            jobs = {job["id"]: job for job in payload["jobs"]}
        elif kind == "schedule":
            for job_id, entry in proposed.items():  # not refused, so it was applied
                jobs[job_id].update(entry)
            for job_id in payload["finished"]:
                del jobs[job_id]
            for update in payload["updated"]:
                jobs[update["id"]].update(update)
            jobs |= {job["id"]: job for job in payload["arrived"]}
            nodes |= {node["id"]: node for node in payload["nodes"]}
            proposed = decide(nodes, jobs)
            decision = {"round": payload["round"], "allocate": proposed}
            socket.send(msgpack.packb([t, "scheduler", "progressor", "decision", decision]))
        elif kind == "refused":
            print("refused:", payload["reasons"], file=sys.stderr)
            proposed = {}
        elif kind == "error":
            sys.exit(payload["message"])
        elif kind == "end":
            print("mean JCT:", payload["summary"].get("avg_jct"))
            return


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555")
