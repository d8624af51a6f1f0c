"""A Batsim scheduler that logs its requests, and fills the lowest free hosts in order of arrival.

A test appends its own `react`, which may answer an event in its place by returning orders.
"""

import json
import sys

import zmq

waiting, free, unavailable = [], set(), set()


def react(now, event):
    return None


def order(at, kind, **data):
    return {"timestamp": at, "type": kind, "data": data}


def hosts(text):
    ends = [part.split("-") for part in text.split()]
    return {host for end in ends for host in range(int(end[0]), int(end[-1]) + 1)}


def take_in(kind, data):
    if kind == "SIMULATION_BEGINS":
        free.update(range(data["nb_resources"]))
    elif kind == "JOB_SUBMITTED":
        waiting.append(data["job"])
    elif kind == "JOB_COMPLETED":
        free.update(hosts(data["alloc"]))
    elif kind == "NOTIFY" and data["type"] == "event_machine_unavailable":
        unavailable.update(hosts(data["resources"]))
    elif kind == "NOTIFY" and data["type"] == "event_machine_available":
        unavailable.difference_update(hosts(data["resources"]))


def main(thinking=0, pick=sorted):
    socket = zmq.Context().socket(zmq.REP)
    socket.bind(sys.argv[1])
    while True:
        request = socket.recv_json()
        with open("requests.jsonl", "a") as log:
            print(json.dumps(request), file=log)
        now, orders = request["now"], []
        for event in request["events"]:
            if (own := react(now, event)) is None or event["type"] != "JOB_SUBMITTED":
                take_in(event["type"], event["data"])
            orders += own or []
        now += thinking
        while waiting and waiting[0]["res"] <= len(free - unavailable):
            job = waiting.pop(0)
            taken = pick(free - unavailable)[: job["res"]]
            free.difference_update(taken)
            alloc = " ".join(map(str, sorted(taken)))
            orders.append(order(now, "EXECUTE_JOB", job_id=job["id"], alloc=alloc))
        socket.send_json({"now": now, "events": orders})
        if request["events"][-1]["type"] == "SIMULATION_ENDS":
            return
