"""Training throughput beside other RBM libraries and a lean PyTorch loop. Needs the bench extra.

Each makes one Gibbs step per batch with plain SGD. scikit-learn has only PCD; the
others run CD. The pseudo-log-likelihood of held-out rows shows that they learn alike.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from common import images, parser, print_table, race
from lean import Lean
from learnergy.models.bernoulli import RBM as LearnergyRBM
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.training.pcd import fit_batch_pcd
from sklearn.neural_network import BernoulliRBM

from fastrbm import RBM, SRBM

RATE = 0.05
PLAIN = {"optimizer": "sgd", "momentum": 0, "schedule": "constant", "centering": False}
Weights = tuple[Any, Any, Any]  # hidden x visible, visible bias, hidden bias


def weights_of(model: Any) -> Weights:
    if isinstance(model, Lean):
        return model.W.T, model.a, model.b
    return model.components_, model.intercept_visible_, model.intercept_hidden_


def fit_learnergy(X: Any, n_components: int, batch_size: int, n_iter: int) -> Weights:
    model, rows = (
        LearnergyRBM(X.shape[1], n_components, learning_rate=RATE),
        torch.from_numpy(X).float(),
    )
    model.fit(torch.utils.data.TensorDataset(rows, torch.zeros(len(X))), batch_size, n_iter)
    return model.W.detach().T, model.a.detach(), model.b.detach()


@torch.no_grad()
def fit_rbms(X: Any, n_components: int, batch_size: int, n_iter: int) -> Weights:
    """Its own step, without the file that its `train` rewrites after every batch."""
    rows = torch.from_numpy(X).float()
    model = BBRBM.init_parameters(
        n_components, SimpleNamespace(data=rows), "cpu", torch.float32, 0.01
    )
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer = torch.optim.SGD(model.parameters(), RATE, maximize=True)
    for _ in range(n_iter):
        for numbers in torch.randperm(len(rows)).split(batch_size):
            batch = rows[numbers], torch.ones(len(numbers))
            chains = model.init_chains(len(numbers), weights=batch[1], start_v=batch[0])
            optimizer.zero_grad(set_to_none=False)
            fit_batch_pcd(batch, chains, model, gibbs_steps=1, beta=1.0, centered=False)
            optimizer.step()
    return model.weight_matrix.T, model.vbias, model.hbias


def libraries(X: Any, **shape: int) -> dict[str, Callable[[], Weights]]:
    calls = {"scikit-learn": lambda: weights_of(BernoulliRBM(learning_rate=RATE, **shape).fit(X))}
    if isinstance(X, np.ndarray):
        calls |= {
            "rbms": lambda: fit_rbms(X, **shape),
            "learnergy": lambda: fit_learnergy(X, **shape),
        }
    return calls


def pseudo_likelihood(weights: Weights, X: Any) -> float:
    judge = RBM(len(weights[2]), n_iter=0, visible="bernoulli").fit(X)
    judge.components_, judge.intercept_visible_, judge.intercept_hidden_ = map(np.asarray, weights)
    return float(judge.score_samples(X).mean())


def main() -> None:
    arguments = parser(__doc__).parse_args()
    data = images(arguments.data)
    X, y = data.X_train, data.y_train
    shape = {"n_components": 500, "batch_size": 100, "n_iter": 1 if arguments.quick else 2}
    ours = {"learning_rate": RATE, "visible": "bernoulli", "random_state": 0} | PLAIN | shape
    supervised = {"sampler": "cd", "objective": "generative", "inference": "mf1"}
    calls = {
        "fastrbm RBM": lambda: weights_of(RBM(sampler="cd", **ours).fit(X)),
        "fastrbm RBM, PCD": lambda: weights_of(RBM(sampler="pcd", **ours).fit(X)),
        "fastrbm SRBM": lambda: weights_of(SRBM(**supervised, **ours).fit(X, y)),
        "lean PyTorch RBM": lambda: weights_of(Lean(**shape).fit(X)),
        "lean PyTorch SRBM": lambda: weights_of(Lean("SRBMClassifier", **shape).fit(X, y)),
    } | libraries(X, **shape)
    results, held_out = race(calls, 1 if arguments.quick else 3), data.X_val[:500] > 0.5
    print_table(
        [
            {
                "trainer": name,
                "rows/s": len(X) * shape["n_iter"] / seconds,
                "time / fastrbm RBM's": seconds / results["fastrbm RBM"][0],
                "time / fastrbm SRBM's": seconds / results["fastrbm SRBM"][0],
                "pseudo-log-likelihood": pseudo_likelihood(weights, held_out),
            }
            for name, (seconds, weights) in results.items()
        ]
    )


if __name__ == "__main__":
    main()
