import numpy as np
import pytest
import torch

from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import initial_weights
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import Task
from sac_cli.envs.vector import InProcessEnvs
from sac_cli.hydra_app.layers import compose
from sac_cli.hydra_app.project import shipped
from sac_cli.learners.torch import categorical, equations
from sac_cli.training.assembly import make_trainer
from tests.helpers import learner_for, random_inputs

SMALL = {"networks.hidden": [8, 8], "batch_size": 16}
OWNERS = {
    "q_loss": {"q1", "q2"},
    "policy_loss": {"policy"},
    "value_loss": {"value"},
    "alpha_loss": {"log_alpha"},
}

every_algo = pytest.mark.parametrize("algo", shipped().folders.options("algo"))


@every_algo
@pytest.mark.parametrize("kept", OWNERS)
def test_each_loss_reaches_only_its_own_parameters(kept, algo, monkeypatch):
    for name in OWNERS.keys() - {kept}:
        module = categorical if (algo, name) == ("sac_plus", "q_loss") else equations
        loss = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *arguments, loss=loss: 0 * loss(*arguments))
    learner = learner_for("torch", 3, 2, algo=algo, target_interval=2, **SMALL)
    learner.update(*random_inputs(np.random.default_rng(0), learner, 3))
    moved = {name.split(".")[0] for name, each in learner.gradients().items() if each.any()}
    assert moved == OWNERS[kept] - ({"value"} if algo != "sac_v1" else set())


@every_algo
@pytest.mark.parametrize("alpha", ["learned", 0.2, 0])
def test_training_waits_for_its_device_only_to_act_and_to_log(algo, alpha):
    """Tensors on the meta device have no values, so reading one on the host raises."""
    settings = SMALL | {"algo": algo, "alpha": alpha, "device": "meta", "warmup_steps": 2}
    config, learner = compose(settings), learner_for("torch", 3, 1, **settings)
    envs = InProcessEnvs([env := Adapter(Task.of(config))])
    spec = AgentSpec.of(config, env.spaces)
    trainer = make_trainer(config, spec, initial_weights(spec, 0), envs, learner)
    trainer.actor = trainer.warmup_actor
    for _ in range(5):
        trainer.collect()
        trainer.learn(trainer.owed)
    envs.close()
    assert learner.updates == 3
    with pytest.raises((RuntimeError, NotImplementedError), match="meta"):
        learner.take_totals()


def test_gives_back_its_threads():
    before = torch.get_num_threads()
    learner = learner_for("torch", 3, 2, threads=before + 1, **SMALL)
    assert torch.get_num_threads() == before + 1
    learner.close()
    assert torch.get_num_threads() == before
