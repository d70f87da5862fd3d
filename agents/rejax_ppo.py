"""Train rejax's PPO on the fridge, wholly inside one `jit`. It needs `pip install rejax`."""

import jax
from rejax import PPO

import thermogym

env = thermogym.make_gymnax("thermogym/Fridge-v0", single_done=True, scenario="time-of-use")
ppo = PPO.create(
    env=env,
    total_timesteps=2**21,
    eval_freq=2**19,
    num_envs=256,
    num_steps=32,
    num_minibatches=8,
    num_epochs=2,
    learning_rate=1e-3,
    ent_coef=0.0,
    max_grad_norm=0.5,
    normalize_rewards=True,
)
trained, (lengths, returns) = jax.jit(ppo.train)(jax.random.key(0))
print("mean return before training, and after each quarter:", returns.mean(axis=1).round())
