"""Steps a CPU second of `emulator/DL2-v0`, on the small preset with DL2's measured speeds.

The time covers whole episodes: resets, masks, the agent's choice and the engine. The reference
loop runs after each episode. An agent that grants more in a slot calls the engine less often, so
two are timed: one that picks evenly among the unmasked actions, and one that skips last.
"""

import time
from random import Random
from typing import Any

import gymnasium

import emulator.learning  # noqa: F401 (registers the environments)
from benchmarks.measure import REFERENCE_SECONDS, data_folder, print_table, reference_loop

EPISODES = 10


def run_episode(env: Any, seed: int, skips: bool) -> tuple[int, int]:
    random, steps, slots, over = Random(seed).random, 0, 0, False
    env.reset(seed=seed)
    while not over:
        allowed = env.action_masks().nonzero()[0]
        choices = len(allowed) if skips else len(allowed) - 1
        _, _, terminated, truncated, info = env.step(allowed.item(int(random() * choices)))
        steps, slots, over = steps + 1, slots + info["slot_ended"], terminated or truncated
    return steps, slots


def row(env: Any, agent: str, skips: bool) -> list[str]:
    steps = slots = 0
    cpu = loops = 0.0
    for seed in range(EPISODES):
        began = time.process_time()
        episode = run_episode(env, seed, skips)
        cpu += time.process_time() - began
        steps, slots, loops = steps + episode[0], slots + episode[1], loops + reference_loop()
    scaled = cpu * REFERENCE_SECONDS * EPISODES / loops
    return [agent, f"{steps / slots:.0f}", f"{steps / cpu:,.0f}", f"{steps / scaled:,.0f}"]


def main() -> None:
    profiles = data_folder() / "dl2" / "config_speed.txt"
    env = gymnasium.make("emulator/DL2-v0", overrides={"workload.profiles": profiles})
    env.reset(seed=0)
    agents = {"Uniform": True, "Skips last": False}
    header = ["Agent", "Steps a slot", "Steps a CPU s", "Scaled"]
    print_table(header, (row(env, agent, skips) for agent, skips in agents.items()))


if __name__ == "__main__":
    main()
