"""The baseline: the same computations in hand-written float32 PyTorch, without autograd."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import one_hot, softplus

# Our solver visits about as many points, and then also checks that it has converged.
MEAN_FIELD_SWEEPS = 2
FILL_STEPS = 3


def draw(probabilities: Tensor) -> Tensor:
    return torch.rand_like(probabilities).lt_(probabilities)


def tensor(X: Any) -> Tensor:
    if sparse.issparse(X):
        parts = (torch.from_numpy(part) for part in (X.indptr, X.indices, X.data))
        return torch.sparse_csr_tensor(*parts, X.shape, check_invariants=False)
    return torch.from_numpy(X).float()


@dataclass
class Lean:
    """`model` is the name of the fastrbm class whose work this repeats."""

    model: str = "RBM"
    n_components: int = 500
    batch_size: int = 100
    n_iter: int = 1
    learning_rate: float = 0.05
    optimizer: str = "sgd"
    sampler: str = "cd"
    n_temperatures: int = 4
    objective: str = "generative"
    generative_weight: float = 0.01
    generative_fraction: float = 0.25
    inference: str = "mf1"
    visible: str = "bernoulli"

    def encode(self, X: Any) -> Tensor:
        v = tensor(X)
        if self.visible == "categorical":
            return one_hot(v.long(), self.n_levels).flatten(1).float()
        return (v - self.centre).div_(self.scale) if self.visible == "gaussian" else v

    def field(self, v: Tensor) -> Tensor:
        return torch.addmm(self.b, v, self.W)

    def visible_means(self, field: Tensor) -> Tensor:
        if self.visible == "categorical":
            return field.view(len(field), -1, self.n_levels).softmax(2).flatten(1)
        return (
            field.mul_(self.log_variance.exp()) if self.visible == "gaussian" else field.sigmoid_()
        )

    def down(self, h: Tensor) -> Tensor:
        return torch.addmm(self.a, h, self.W.T)

    def draw_visible(self, field: Tensor) -> Tensor:
        means = self.visible_means(field)
        if self.visible == "gaussian":
            return means.addcmul_(torch.randn_like(means), (self.log_variance / 2).exp())
        if self.visible == "bernoulli":
            return draw(means)
        groups = means.view(len(means), -1, self.n_levels)
        chosen = (groups.cumsum(2)[..., :-1] < torch.rand(*groups.shape[:2], 1)).sum(
            2, keepdim=True
        )
        return groups.zero_().scatter_(2, chosen, 1.0).flatten(1)

    def fill(self, v: Tensor, drawn: bool) -> Tensor:
        gaps = v.isnan()
        v = torch.where(gaps, self.mean, v)
        for _ in range(FILL_STEPS):
            h = self.field(v).sigmoid_()
            new = (
                self.draw_visible(self.down(draw(h))) if drawn else self.visible_means(self.down(h))
            )
            v = torch.where(gaps, new, v)
        return v

    def residual(self, h: Tensor, target: Tensor) -> Tensor:
        logits = torch.addmm(self.beta, h, self.theta.T)
        return target - (logits if self.model == "SRBMRegressor" else logits.softmax(1))

    def posterior(self, field: Tensor, target: Tensor) -> Tensor:
        mean = field.sigmoid()
        for _ in range(MEAN_FIELD_SWEEPS):
            residual = self.residual(mean, target)
            tilted = torch.addmm(field, residual, self.theta)
            if self.inference == "mf2":
                shares, squares, variance = target - residual, self.theta**2, mean * (1 - mean)
                m = shares @ self.theta
                g = variance @ squares.T / 2 - (variance * m) @ self.theta.T
                slope = shares * (g - (shares * g).sum(1, keepdim=True))
                tilted.addcmul_(mean - 0.5, shares @ squares - m * m).addmm_(
                    slope, self.theta, alpha=-1
                )
            mean = tilted.sigmoid_()
        return mean

    def class_logits(self, field: Tensor) -> Tensor:
        return softplus(field[:, None] + self.theta).sum(2) + self.beta

    def discriminative(self, field: Tensor, target: Tensor) -> Tensor:
        """Returns the hidden coefficients, and adds to the outcome's gradient."""
        if self.model == "ClassRBM":
            residual = (target - self.class_logits(field).softmax(1)) / len(field)
            parts = (field[:, None] + self.theta).sigmoid_().mul_(residual[:, :, None])
            self.theta.grad += parts.sum(0)
            self.beta.grad += residual.sum(0)
            return parts.sum(1)
        mean = field.sigmoid_()
        residual = self.residual(mean, target).div_(len(field))
        self.add_outcome_gradient(residual, mean, 1)
        return (residual @ self.theta).mul_(mean).mul_(1 - mean)

    def add_outcome_gradient(self, residual: Tensor, mean: Tensor, weight: float) -> None:
        self.theta.grad.addmm_(residual.T, mean, alpha=weight)
        self.beta.grad.add_(residual.sum(0), alpha=weight)

    def graph_term(self, mean: Tensor, target: Tensor, rows: Any) -> Tensor:
        if self.model == "SLRBM":
            edges = target - torch.addmm(
                -self.theta.square().sum(1) / 2, mean, self.theta.T
            ).softmax(1)
            counts = target.sum(0)[:, None]
            self.theta.addmm_(
                target.T, mean - target @ self.theta, alpha=1 / (20 + float(counts.max()))
            )
            return (edges @ self.theta).mul_(mean).mul_(1 - mean)
        graph = self.graph[rows]
        pull = torch.addmm(mean * -tensor(graph.sum(axis=1))[:, None], tensor(graph), self.stored)
        self.stored[rows] = mean
        return pull.mul_(mean).mul_(1 - mean).mul_(0.01)

    def tempered_step(self) -> tuple[Tensor, Tensor]:
        n, betas = self.batch_size, self.betas
        v = self.draw_visible(self.down(self.chains).mul_(betas))
        field = self.field(v)
        h = draw((field * betas).sigmoid_())
        energies, order = (
            (v @ self.a + (field * h).sum(1)).view(-1, n),
            torch.arange(len(v)).view(-1, n),
        )
        for rung in range(self.n_temperatures - 1):
            gain = (betas[n * rung + n] - betas[n * rung]) * (energies[rung] - energies[rung + 1])
            taken = torch.rand(n).log_() < gain
            for array in energies, order:
                array[rung : rung + 2] = torch.where(
                    taken, array[rung : rung + 2].flip(0), array[rung : rung + 2]
                )
        self.chains = h[order.flatten()]
        return v[order[-1]], field[order[-1]].sigmoid_()

    def generative(
        self, v: Tensor, field: Tensor, target: Tensor, rows: Any, weight: float
    ) -> list[Any]:
        """Returns (rows, coefficients) for the two phases."""
        if self.model == "ClassRBM":
            mean = field.addmm_(target, self.theta).sigmoid_()
            self.add_outcome_gradient(target, mean, weight)
        elif self.model.startswith("SRBM"):
            mean = self.posterior(field, target)
            self.add_outcome_gradient(self.residual(mean, target), mean, weight)
        else:
            mean = field.sigmoid_()
        if self.sampler == "pt":
            negative, negative_mean = self.tempered_step()
        else:
            h = draw(mean) if self.sampler == "cd" else self.chains[: len(mean)]
            negative = self.draw_visible(self.down(h))
            field = self.field(negative)
            if self.model == "ClassRBM":
                labels = torch.multinomial(torch.addmm(self.beta, h, self.theta.T).softmax(1), 1)[
                    :, 0
                ]
                field += self.theta[labels]
            negative_mean = field.sigmoid_()
            if self.model == "ClassRBM":
                self.add_outcome_gradient(
                    one_hot(labels, len(self.beta)).float(), negative_mean, -weight
                )
            if self.sampler == "pcd":
                self.chains = draw(negative_mean)
        if self.model in ("SLRBM", "GraphRBM"):
            mean = mean + self.graph_term(mean, target, rows)
        self.a.grad.add_((v - negative).sum(0), alpha=weight)
        if self.visible == "gaussian":
            squares = (v * v - negative * negative).sum(0)
            self.log_variance.grad.addcdiv_(squares, self.log_variance.exp(), value=weight / 2)
        return [(v, mean.mul_(weight)), (negative, negative_mean.mul_(-weight))]

    def start(self, X: Any, n_outputs: int) -> list[Tensor]:
        torch.manual_seed(0)
        first = X[:2000]
        if self.visible == "gaussian":
            self.centre, self.scale = tensor(first.mean(axis=0)), tensor(first.std(axis=0))
        self.n_levels = int(first.max()) + 1 if self.visible == "categorical" else 0
        self.mean = self.encode(first).to_dense().nanmean(0)
        self.has_gaps = not sparse.issparse(X) and bool(np.isnan(first).any())
        self.W = torch.randn(len(self.mean), self.n_components) * 0.01
        self.theta, self.beta = (
            torch.randn(n_outputs, self.n_components) * 0.01,
            torch.zeros(n_outputs),
        )
        self.a = self.mean.clone() if self.visible == "gaussian" else self.mean.logit(1e-4)
        self.b, self.log_variance = -self.mean @ self.W, torch.zeros_like(self.a)
        n_copies = self.n_temperatures if self.sampler == "pt" else 1
        self.chains = torch.zeros(n_copies * self.batch_size, self.n_components)
        self.betas = (1 - torch.linspace(1, 0, n_copies + 1)[1:] ** 2).repeat_interleave(
            self.batch_size
        )[:, None]
        small = [self.a, self.b, *([self.log_variance] if self.visible == "gaussian" else [])]
        small += [self.theta, self.beta] if self.model.startswith(("SRBM", "Class")) else []
        for parameter in *small, self.W:
            parameter.grad = torch.zeros_like(parameter)
        if self.optimizer == "adam":
            self.adam = torch.optim.Adam(
                [*small, self.W], self.learning_rate, maximize=True, fused=True
            )
        return small

    def fit(self, X: Any, y: Any = None, graph: Any = None) -> "Lean":
        targets = None
        if self.model == "SRBMRegressor":
            targets = tensor((y - y.mean()) / y.std())[:, None]
        elif self.model not in ("RBM", "GraphRBM"):
            targets = one_hot(torch.from_numpy(y)).float()
        self.small = self.start(X, 1 if targets is None else targets.shape[1])
        if graph is not None:
            self.graph, self.stored = graph, torch.zeros(len(X), self.n_components)
        for _ in range(self.n_iter):
            self.epoch(X, targets)
        return self

    def epoch(self, X: Any, targets: Tensor | None = None) -> None:
        order = np.random.default_rng(0).permutation(X.shape[0])
        for first in range(0, len(order), self.batch_size):
            rows = order[first : first + self.batch_size]
            v, target = self.encode(X[rows]), None if targets is None else targets[rows]
            v = self.fill(v, drawn=True) if self.has_gaps else v
            field, stack = self.field(v), []
            v = v.to_dense()
            if self.objective != "discriminative":
                hybrid = self.objective == "hybrid"
                n = int(np.ceil(self.generative_fraction * len(v))) if hybrid else len(v)
                weight = (self.generative_weight if hybrid else 1) / n
                some = None if target is None else target[:n]
                stack += self.generative(
                    v[:n], field[:n].clone() if hybrid else field, some, rows, weight
                )
            if self.objective != "generative":
                coefficients = self.discriminative(field, target)
                if stack:  # the two terms share their data rows
                    coefficients[:n] += stack.pop(0)[1]
                stack.append((v, coefficients))
            self.update(
                *(
                    torch.cat(part) if len(part) > 1 else part[0]
                    for part in zip(*stack, strict=True)
                )
            )

    def update(self, rows: Tensor, coefficients: Tensor) -> None:
        torch.sum(coefficients, 0, out=self.b.grad)
        gradients = [parameter.grad for parameter in self.small]
        if self.optimizer == "adam":
            torch.mm(rows.T, coefficients, out=self.W.grad)
            self.adam.step()
        else:
            self.W.addmm_(rows.T, coefficients, alpha=self.learning_rate)
            torch._foreach_add_(self.small, gradients, alpha=self.learning_rate)
        torch._foreach_zero_(gradients)

    def take_weights(self, model: Any) -> "Lean":
        """So that both sides run the same trained model."""
        self.W = tensor(np.ascontiguousarray(model.components_.T))
        self.a, self.b = tensor(model.intercept_visible_), tensor(model.intercept_hidden_)
        if hasattr(model, "coef_"):
            self.theta, self.beta = (
                tensor(np.ascontiguousarray(model.coef_)),
                tensor(model.intercept_),
            )
        return self

    def transform(self, X: Any) -> Tensor:
        v = self.encode(X)
        return self.field(self.fill(v, drawn=False) if self.has_gaps else v).sigmoid_()

    def predict_proba(self, X: Any) -> Tensor:
        if self.model == "ClassRBM":
            fields = self.field(self.encode(X)).split(64)
            return torch.cat([self.class_logits(field) for field in fields]).softmax(1)
        return torch.addmm(self.beta, self.transform(X), self.theta.T).softmax(1)

    def sample(self, n_samples: int, n_steps: int) -> Tensor:
        h = draw(torch.full((n_samples, self.n_components), 0.5))
        for _ in range(n_steps):
            h = draw(self.field(self.draw_visible(self.down(h))).sigmoid_())
        return self.draw_visible(self.down(h))

    def impute(self, X: Any, n_steps: int) -> Tensor:
        v = self.encode(X)
        gaps, total = v.isnan(), torch.zeros_like(v)
        v = torch.where(gaps, self.mean, v)
        for step in range(n_steps):
            means = self.down(draw(self.field(v).sigmoid_())).sigmoid_()
            if step >= n_steps // 5:
                total += means
            v = torch.where(gaps, draw(means), v)
        return torch.where(gaps, total / (n_steps - n_steps // 5), v)

    def score_samples(self, X: Any) -> Tensor:
        v = self.encode(X)
        fields, flips = self.field(v), 1 - 2 * v
        rows = zip(fields, flips, strict=True)
        flipped = torch.stack(
            [softplus(torch.addcmul(f, flip[:, None], self.W)).sum(1) for f, flip in rows]
        )
        return -softplus(flipped - softplus(fields).sum(1, keepdim=True) + flips * self.a).sum(1)

    def log_weights(self, n_runs: int, n_steps: int) -> Tensor:
        """Annealed importance sampling from the base-rate model."""
        base, betas = self.mean.logit(1e-4), np.linspace(0, 1, n_steps + 1).tolist()
        v, total = draw(base.sigmoid().expand(n_runs, -1)), torch.zeros(n_runs)
        for before, after in pairwise(betas):
            field = self.field(v)
            hot = field * after
            total += (after - before) * (v @ (self.a - base)) + (
                softplus(hot) - softplus(field * before)
            ).sum(1)
            bias = torch.lerp(base, self.a, after)
            v = draw(torch.addmm(bias, draw(hot.sigmoid_()), self.W.T, alpha=after).sigmoid_())
        return total
