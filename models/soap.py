"""SOAP (Vyas and others, 2024): Adam in the eigenbasis of each layer's gradients.

A pixel's neighbours are nearly alike, so gradients are badly conditioned. Layers this small make the cure cheap.
"""

import torch

MOMENTUM, MEMORY, BASIS_EVERY = 0.95, 0.99, 40


class Soap:
    """For one tensor. Biases and slopes get plain Adam."""

    def __init__(self, parameter: torch.Tensor) -> None:
        self.parameter, self.steps = parameter, 0
        self.mean = torch.zeros(parameter.shape).reshape(len(parameter), -1)
        self.square = torch.zeros_like(self.mean)
        self.covariances = [torch.zeros(side, side) for side in self.mean.shape]
        self.bases: list[torch.Tensor] = []

    def step(self, rate: float) -> None:
        assert self.parameter.grad is not None
        gradient, self.parameter.grad = self.parameter.grad.reshape(self.mean.shape), None
        if self.parameter.dim() > 1:
            self.covariances[0].addmm_(gradient, gradient.T, beta=MEMORY)
            self.covariances[1].addmm_(gradient.T, gradient, beta=MEMORY)
            if self.steps % BASIS_EVERY == 0 or self.steps < 10:
                self.turn_bases()
        self.steps += 1
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.square.lerp_(self.turned(gradient).square(), 1 - MEMORY)
        update = self.turned(self.mean) / (self.square.sqrt() + 1e-12)
        if self.bases:
            update = self.bases[0] @ update @ self.bases[1].T
        unbias = (1 - MEMORY**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        self.parameter.data.sub_(update.reshape(self.parameter.shape), alpha=rate * unbias)

    def turned(self, matrix: torch.Tensor) -> torch.Tensor:
        return self.bases[0].T @ matrix @ self.bases[1] if self.bases else matrix

    def turn_bases(self) -> None:
        bases = [torch.linalg.eigh(covariance.double())[1].float() for covariance in self.covariances]
        if self.bases:
            left, right = ((new.T @ old).square() for new, old in zip(bases, self.bases))
            self.square = left @ self.square @ right.T
        self.bases = bases
