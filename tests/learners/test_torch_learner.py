import numpy as np
import pytest
import torch

from sac_cli.agent import categorical, losses
from sac_cli.hydra_app import library
from tests.helpers import learner_for, random_inputs

SMALL = {"networks.hidden": [8, 8], "batch_size": 16}
OWNERS = {
    "q_loss": {"q1", "q2"},
    "policy_loss": {"policy"},
    "value_loss": {"value"},
    "alpha_loss": {"log_alpha"},
}

every_algo = pytest.mark.parametrize("algo", library.options("algo"))


@every_algo
@pytest.mark.parametrize("kept", OWNERS)
def test_each_loss_moves_only_its_own_parameters(kept, algo, monkeypatch):
    for name in OWNERS.keys() - {kept}:
        module = categorical if (algo, name) == ("sac_plus", "q_loss") else losses
        loss = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *arguments, loss=loss: 0 * loss(*arguments))
    learner = learner_for("torch", 3, 2, algo=algo, target_interval=2, **SMALL)
    before = learner.weights()
    learner.update(*random_inputs(np.random.default_rng(0), learner, 3))
    moved = {n.split(".")[0] for n, now in learner.weights().items() if (now != before[n]).any()}
    assert moved == OWNERS[kept] - ({"value"} if algo != "sac_v1" else set())


@every_algo
@pytest.mark.parametrize("alpha", ["learned", 0.2, 0])
def test_an_update_never_waits_for_its_device(algo, alpha):
    """Tensors on the meta device have no values, so reading one on the host raises."""
    learner = learner_for("torch", 3, 2, algo=algo, alpha=alpha, device="meta", **SMALL)
    learner.update(*random_inputs(np.random.default_rng(0), learner, 3))
    assert learner.updates == 1
    with pytest.raises((RuntimeError, NotImplementedError), match="meta"):
        learner.statistics()


def test_gives_back_its_threads():
    before = torch.get_num_threads()
    learner = learner_for("torch", 3, 2, threads=before + 1, **SMALL)
    assert torch.get_num_threads() == before + 1
    learner.close()
    assert torch.get_num_threads() == before
