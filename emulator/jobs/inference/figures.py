"""What the requests add to `exp-stats.txt` and to the summary."""

from emulator.protocol import Fields

_COUNTS = ("served", "hits", "in_time", "latency", "cold_starts", "trained", "training_jct")


class Figures:
    def __init__(self, latency_target: float) -> None:
        self._target = latency_target
        self.totals: dict[str, float] = dict.fromkeys(_COUNTS, 0)
        self.at_last_slot = dict(self.totals)

    def cold_start(self) -> None:
        self.totals["cold_starts"] += 1

    def served(self, latency: float, hit: bool) -> None:
        totals = self.totals
        totals["served"] += 1
        totals["hits"] += hit
        totals["latency"] += latency
        totals["in_time"] += round(latency, 6) <= self._target

    def trained(self, jct: float) -> None:
        self.totals["trained"] += 1
        self.totals["training_jct"] += jct

    def close_slot(self) -> Fields:
        totals = self.totals
        slot = {name: total - self.at_last_slot[name] for name, total in totals.items()}
        self.at_last_slot = dict(totals)
        return {
            "requests_served": slot["served"],
            "requests_within_target": slot["in_time"],
            "cache_hits": slot["hits"],
            "cold_starts": slot["cold_starts"],
            "ts_request_latency": _mean(slot["latency"], slot["served"]),
            "avg_request_latency": _mean(totals["latency"], totals["served"]),
            "avg_training_jct": _mean(totals["training_jct"], totals["trained"]),
        }

    def summary(self) -> Fields:
        totals, served = self.totals, self.totals["served"]
        return {
            "latency_target": self._target,
            "within_target": round(totals["in_time"] / served, 6) if served else None,
            "hit_rate": round(totals["hits"] / served, 6) if served else None,
            "hits": totals["hits"],
            "cold_starts": totals["cold_starts"],
        }


def _mean(total: float, count: float) -> float:
    return round(total / count, 3) if count else -1
