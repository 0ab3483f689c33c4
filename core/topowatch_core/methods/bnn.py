"""Phases by a Bayesian neural network: section 4.3 of the second paper. Needs the extra `bnn`."""

from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray

from topowatch_core.methods.partly_labelled import BLANK, Uncertain

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.999
"""Adam's usual ones."""
LEAST_ROWS = 128
"""Few labels are repeated up to this many rows, each with its own dropout, to steady the gradient."""


class BayesianNetwork(Uncertain):
    """Three layers with Gaussian priors, trained by Adam, and averaged over Monte Carlo dropout.

    X is [channels, features], each feature of about unit size.

    hidden_layers: the paper gives no widths. Narrower ones are never sure under so much dropout.
    dropout: the share of hidden units left out of each pass; the paper's is 0.7.
    prior_deviation: of every weight's zero-mean Gaussian prior.
    label_noise: the share of records that the likelihood expects to be wrong.
    steps, learning_rate: Adam's, on all labelled channels at once.
    passes: forward passes in a prediction, each with its own dropout.

    >>> BayesianNetwork().fit([[-2], [-1], [1], [2]], [0, -1, -1, 1]).transduction_.tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        hidden_layers: tuple[int, ...] = (128, 128),
        dropout: float = 0.7,
        prior_deviation: float = 10.0,
        label_noise: float = 0.2,
        steps: int = 60,
        learning_rate: float = 0.03,
        passes: int = 50,
        random_state: int = 0,
    ) -> None:
        self.hidden_layers, self.dropout, self.prior_deviation = hidden_layers, dropout, prior_deviation
        self.label_noise, self.steps, self.learning_rate = label_noise, steps, learning_rate
        self.passes, self.random_state = passes, random_state

    def _learn(self, X: NDArray, labels: NDArray[np.intp]) -> NDArray:
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout={self.dropout} must be at least 0 and below 1")
        # A generator of its own: areas are judged on several threads, and torch's global one is shared.
        generator = torch.Generator().manual_seed(self.random_state)
        sizes = (X.shape[1], *self.hidden_layers, len(self.classes_))
        self.layers_ = [
            (torch.randn(inputs, outputs, generator=generator) / inputs**0.5, torch.zeros(outputs))
            for inputs, outputs in pairwise(sizes)
        ]
        recorded = np.flatnonzero(labels != BLANK)
        rows = np.tile(recorded, -(-LEAST_ROWS // len(recorded)))
        features, given = torch.tensor(X[rows], dtype=torch.float32), torch.tensor(labels[rows, None])
        weights = [tensor.requires_grad_() for layer in self.layers_ for tensor in layer]
        moments = [(torch.zeros_like(weight), torch.zeros_like(weight)) for weight in weights]
        pull = 1 / (self.prior_deviation**2 * len(recorded))  # of the prior, for each label
        for step in range(1, self.steps + 1):
            right = self._forward(features, (len(rows),), generator).gather(1, given)
            likelihood = (1 - self.label_noise) * right + self.label_noise * (1 - right) / (sizes[-1] - 1)
            gradients = torch.autograd.grad(-likelihood.clamp_min(1e-12).log().mean(), weights)
            # Adam, by hand: torch.optim loads a GPU compiler, which takes seconds and complains at exit.
            with torch.no_grad():
                for weight, gradient, (mean, square) in zip(weights, gradients, moments, strict=True):
                    slope = gradient + pull * weight
                    mean.lerp_(slope, 1 - MEAN_DECAY)
                    square.lerp_(slope**2, 1 - SQUARE_DECAY)
                    size = (square / (1 - SQUARE_DECAY**step)).sqrt() + 1e-8
                    weight.addcdiv_(mean, size, value=-self.learning_rate / (1 - MEAN_DECAY**step))
        return self._probabilities(X)

    def _draws(self, X: NDArray) -> NDArray:
        generator = torch.Generator().manual_seed(self.random_state)
        with torch.no_grad():
            # One network per pass for all rows, so that no row's answer depends on the others.
            draws = self._forward(torch.tensor(X, dtype=torch.float32), (self.passes, 1), generator)
        return draws.double().numpy()

    def _forward(
        self, values: torch.Tensor, masks: tuple[int, ...], generator: torch.Generator
    ) -> torch.Tensor:
        *hidden, (last_weight, last_bias) = self.layers_
        for weight, bias in hidden:
            kept = torch.rand(*masks, len(bias), generator=generator) >= self.dropout
            values = (values @ weight + bias).relu() * (kept / (1 - self.dropout))
        return (values @ last_weight + last_bias).softmax(-1)
