"""A scheduler that speaks the protocol by hand, and the junk that a broken one might send."""

import json

import msgpack
import zmq

ALL_TRIGGERS = ["arrival", "completion", "release", "node"]


class Peer:
    def __init__(self, endpoint, as_json=False, prepare=None):
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger, self.socket.rcvtimeo = 0, 60_000
        if prepare:
            prepare(self.socket)
        self.socket.connect(endpoint)
        self.as_json, self.t = as_json, 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def send(self, kind, payload):
        message = [self.t, "scheduler", "hub" if kind == "hello" else "progressor", kind, payload]
        self.socket.send(json.dumps(message).encode() if self.as_json else msgpack.packb(message))

    def receive(self):
        frame = self.socket.recv()
        return json.loads(frame) if self.as_json else msgpack.unpackb(frame)

    def expect(self, kind):
        self.t, _, _, received, payload = self.receive()
        assert received == kind, payload
        return payload

    def hello(self, triggers=ALL_TRIGGERS, **fields):
        self.send("hello", {"protocol": 1, "name": "test", "triggers": triggers, **fields})

    def decide(self, schedule, placements=None, **fields):
        allocate = {job: {"placement": placement} for job, placement in (placements or {}).items()}
        self.send("decision", {"round": schedule["round"], "allocate": allocate, **fields})


def junk(random, open_round, oversized):
    """A frame that is malformed, oversized, stale or out of turn. It never answers the round."""

    def message(kind, payload):
        value = [0, "scheduler", "progressor", kind, payload]
        return msgpack.packb(value) if random.random() < 0.7 else json.dumps(value).encode()

    def decision(**fields):
        return message("decision", {"round": open_round, "allocate": {}, **fields})

    bad = random.choice([None, True, -1.5, "x", [], [[]], {"a": 1}, 1e308, float("nan"), 2**63])
    return random.choice(
        [
            lambda: random.randbytes(random.randrange(40)),
            lambda: decision()[: random.randrange(1, 30)],
            lambda: decision() + b"\x00",
            lambda: b"[" * random.randrange(1, 3000),
            lambda: b"\x91" * random.randrange(1, 3000),
            lambda: b"\xdd\xff\xff\xff\xff",
            lambda: msgpack.packb(bad),
            lambda: message(random.choice(["end", "welcome", "stop", "advance", ""]), {}),
            lambda: message("decision", bad),
            lambda: decision(round=bad),
            lambda: decision(round=open_round + random.choice([-1, 1, 99])),
            lambda: decision(allocate={"j1": bad}),
            lambda: decision(allocate={"j1": {"placement": [bad]}}),
            lambda: decision(allocate={"j1": {"placement": [[bad, "worker", 1]]}}),
            lambda: decision(wake_at=random.choice(["x", float("inf")])),
            lambda: message("hello", {"protocol": random.choice([1, 2, None]), "triggers": []}),
            lambda: decision(padding="x" * oversized),
        ]
    )()


def serve_with_junk(endpoint, scheduler, frames_a_round, random, oversized):
    """Schedule to the end, sending junk before each decision. Returns how many frames that was."""
    sent = 0
    with Peer(endpoint) as peer, Peer(endpoint) as stranger:
        peer.hello(**scheduler.hello)
        while (message := peer.receive())[3] != "end":
            for reply in scheduler.handle(tuple(message)):
                for _ in range(frames_a_round):
                    sender = random.choice([peer, stranger])
                    sender.socket.send(junk(random, reply[4]["round"], oversized))
                    answer = sender.socket.recv()
                    kind = (json.loads if answer[:1] == b"[" else msgpack.unpackb)(answer)[3]
                    assert kind == "error"
                    sent += 1
                peer.send("decision", reply[4])
    return sent
