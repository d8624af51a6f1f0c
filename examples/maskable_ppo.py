"""Train an agent for rigid jobs with sb3-contrib's MaskablePPO, then run it as a policy.

    pip install '.[learn]' sb3-contrib
    python examples/maskable_ppo.py --out ppo

The result runs like any other policy, and needs only numpy:

    emulator run demo --set scheduler.policy=examples/maskable_ppo.py:Ppo \\
        --set scheduler.options.model=ppo/model.npz
"""

import argparse
from pathlib import Path
from statistics import fmean

import numpy as np

import emulator
from emulator.config.fields import FilePath
from emulator.learning.rigid.agent import AgentOptions, AgentPolicy, observation_size
from emulator.learning.seeds import held_out_seeds
from emulator.support.archive import Array
from emulator.support.models import Model

ENVIRONMENT = "emulator/Rigid-v0"


class Ppo(AgentPolicy):
    """Starts the job that the trained actor likes best."""

    class Options(AgentOptions):
        model: FilePath = emulator.setting(..., "The file that training wrote")

    def start(self) -> None:
        super().start()
        window = self.options.window
        model = Model.load(self.options.model, environment=ENVIRONMENT, window=window)
        self.actor = model.dense("actor", observation_size(window), window + 1, np.tanh)

    def choose(self, observation: Array, mask: Array) -> int:
        return int(np.where(mask, self.actor(observation), -np.inf).argmax())


def train(params: str, steps: int, seed: int) -> Model:
    import gymnasium
    import torch
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    from emulator.learning.networks import weights

    torch.set_num_threads(1)
    runs = DummyVecEnv([lambda: gymnasium.make(ENVIRONMENT, params=params)] * 8)
    scaled = VecNormalize(runs, norm_obs=False, gamma=0.95)
    settings = {"n_steps": 128, "batch_size": 256, "learning_rate": 1e-3, "gamma": 0.95}
    agent = MaskablePPO("MlpPolicy", scaled, seed=seed, device="cpu", **settings).learn(steps)
    # Stable-Baselines3 saves pickles. The actor's weights alone are safe to pass around.
    actor = torch.nn.Sequential(*agent.policy.mlp_extractor.policy_net, agent.policy.action_net)
    made_for = {"environment": ENVIRONMENT, "window": AgentOptions().window}
    trained = {"method": "MaskablePPO", "steps": steps, "seed": seed, **settings}
    return Model(made_for, weights(actor=actor), trained=trained)


def mean_jct(params: str, overrides: dict[str, object], runs: int) -> float:
    seeded = [{**overrides, "seed": seed} for seed in held_out_seeds(runs)]
    return fmean(emulator.Emulation(params, each).finish()["avg_jct"] for each in seeded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("params", nargs="?", default="demo", help="params with rigid jobs")
    parser.add_argument("--out", type=Path, default=Path("ppo"), help="a folder for model.npz")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--test-runs", type=int, default=10)
    given = parser.parse_args()
    path = given.out / "model.npz"
    if path.exists():
        parser.error(f"{path} exists; choose another --out")

    model = train(given.params, given.steps, given.seed)
    given.out.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.to_bytes())

    ppo = {"scheduler.policy": f"{__file__}:Ppo", "scheduler.options.model": path}
    others = {name: {"scheduler.policy": name} for name in ("fifo", "backfill", "sjf")}
    print(f"Mean JCT on {given.test_runs} held-out seeds")
    for name, overrides in {"ppo": ppo, **others}.items():
        print(f"  {name:<9}{mean_jct(given.params, overrides, given.test_runs):8.0f} s")


if __name__ == "__main__":
    main()
