"""coevo's two networks in PyTorch f32, for a file written by `benches/src/bin/training_step.rs`.

Prints the median seconds of a training step, then the largest relative differences from coevo in
the output and in any parameter's gradient.
"""

import argparse
import json
from typing import Any

import torch
from safetensors import safe_open
from timing import median_seconds
from torch import Tensor
from torch.nn import functional as fn

SLOPE = 0.01


class Network:
    """The parameters, inputs and results in a file."""

    def __init__(self, path: str) -> None:
        with safe_open(path, "pt") as file:
            self.config: dict[str, Any] = json.loads(file.metadata()["coevo"])
            self.file = {name: file.get_tensor(name) for name in list(file.keys())}
        trained = [name.split(":")[1] for name in self.file if name.startswith("gradient:")]
        self.parameters = {name: self.file[name].requires_grad_() for name in trained}

    def linear(self, name: str, *parts: Tensor) -> Tensor:
        """Applies a fully connected layer to the joined parts."""
        x = parts[0] if len(parts) == 1 else torch.cat(parts, -1)
        bias = self.parameters.get(f"{name}.bias")
        return fn.linear(x, self.file[f"{name}.weight"].T, None if bias is None else bias[0])

    def norm(self, name: str, x: Tensor) -> Tensor:
        """Applies a layer normalisation."""
        scale, shift = self.file[f"{name}.scale"][0], self.file[f"{name}.shift"][0]
        return fn.layer_norm(x, x.shape[-1:], scale, shift)

    def forward(self) -> tuple[Tensor, Tensor]:
        """Returns the output and the loss."""
        raise NotImplementedError


def leaky(x: Tensor) -> Tensor:
    """Applies the leaky ReLU."""
    return fn.leaky_relu(x, SLOPE)


class Contacts(Network):
    """PCP-GC-LM in its default configuration."""

    def joined(self, name: str, first: Tensor, pairs: Tensor, second: Tensor) -> Tensor:
        """Maps (first ‖ pair ‖ second), with the residues' parts computed once a residue."""
        first, second = self.linear(f"{name}.first", first), self.linear(f"{name}.second", second)
        return self.linear(f"{name}.pair", pairs) + first[:, None] + second[None]

    def convolve(self, name: str, x: Tensor, dilation: int) -> Tensor:
        """Convolves a map whose channels come last, the faster layout on a CPU."""
        weight = self.file[f"{name}.weight"].view(3, 3, x.shape[-1], -1).permute(3, 2, 0, 1)
        bias = self.file[f"{name}.bias"][0]
        y = fn.conv2d(x[None].permute(0, 3, 1, 2), weight, bias, 1, dilation, dilation)
        return y[0].permute(1, 2, 0)

    def graphs(self, edges: Tensor, scores: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the nodes and edges after eq. 1 to 5."""
        length = len(edges)
        others = scores.detach().masked_fill(offsets == 0, -torch.inf)
        near = (offsets.abs() < self.config["sequence_reach"]) & (offsets != 0)
        linked = near.float().scatter(1, others.topk(self.config["selected_edges"]).indices, 1.0)
        means = linked / linked.sum(1, keepdim=True)
        nodes = torch.cat([self.file["input:embedding"], torch.eye(21)[[0] * length]], -1)
        for layer in range(3):
            name = f"nodes{layer}"
            h = leaky(self.norm(f"{name}.norm", self.linear(f"{name}.resize", nodes)))
            mean = means @ self.linear(f"{name}.message", h)
            nodes = self.linear(f"{name}.merge", h, mean).relu() + h
            if layer > 0:
                name = f"edges{layer - 1}"
                ends = [leaky(self.linear(f"{name}.{end}", nodes)) for end in ("first", "second")]
                aggregate = leaky(self.joined(f"{name}.aggregate", ends[0], edges, ends[1]))
                edges = torch.cat([self.linear(f"{name}.merge", edges, aggregate), edges], -1)
        return nodes, edges

    def head(self, x: Tensor) -> Tensor:
        """Returns the logits of the distance bins."""
        for block, dilation in enumerate(self.config["dilations"]):
            y = x
            for half in range(2):
                y = leaky(self.norm(f"head.block{block}.norm{half}", y))
                y = self.convolve(f"head.block{block}.conv{half}", y, dilation)
            x = x + y
            name = f"head.triangle{block}"
            gated = fn.glu(self.linear(f"{name}.project", self.norm(f"{name}.norm", x)))
            a, b = gated.permute(2, 0, 1).contiguous().chunk(2)
            product = (a @ b.mT).permute(1, 2, 0) / len(x)
            x = x + self.linear(f"{name}.expand", self.norm(f"{name}.product_norm", product))
        x = leaky(self.norm("head.norm", x))
        return self.linear("head.exit", (x + x.transpose(0, 1)) / 2).flatten(0, 1)

    def forward(self) -> tuple[Tensor, Tensor]:
        """Returns the logits of the distance bins, and the loss."""
        length = len(self.file["input:embedding"])
        edges = self.file["input:pairs"].view(length, length, -1)
        offsets = torch.arange(length) - torch.arange(length)[:, None]
        scores = self.linear("selector.exit", leaky(self.linear("selector.hidden", edges)))[..., 0]
        nodes, edges = self.graphs(edges, scores, offsets)
        beyond = (4 * (offsets.abs() / 24).log2()).clamp(0, 12).long()
        rows = 36 + offsets.sign() * (offsets.abs().clamp(max=24) + beyond)
        positions = fn.embedding(rows, self.file["head.positions"])
        logits = self.head(self.joined("head.entry", nodes, edges, nodes) + positions)
        loss = fn.cross_entropy(logits, torch.arange(len(logits)) % 37)
        return logits, loss + fn.binary_cross_entropy_with_logits(scores, self.file["input:near"])


def window(x: Tensor, size: int) -> Tensor:
    """Returns each row side by side with its neighbours."""
    return fn.pad(x, (0, 0, size // 2, size // 2)).unfold(0, size, 1).mT.flatten(1)


class Sites(Network):
    """CoGANPPIS in its default configuration."""

    def member(self, of: str, columns: Tensor, spread: Tensor) -> Tensor:
        """Returns the logits of the member whose parameters' names begin with `of`."""
        embedding, dca = self.file["input:embedding"], self.file["input:couplings"]
        h = self.linear(f"{of}projection", self.file["input:features"], embedding)
        h = self.norm(f"{of}projection.norm", h)
        protein = leaky(self.linear(f"{of}attention.protein", h.mean(0) * h))
        pair = leaky((h[:, None] * h) @ self.file[f"{of}attention.pair"])
        scores = (pair @ self.file[f"{of}attention.pair_readout"])[..., 0]
        scores = scores + self.linear(f"{of}attention.protein_readout", protein).T
        attended = (scores + self.file[f"{of}attention.coupling_readout"] * dca).softmax(-1) @ h

        parts = [window(h, 7), attended, h]
        for at, size in enumerate(self.config["kernels"]):
            weight, bias = (
                self.file[f"{of}couplings{at}.weight"],
                self.file[f"{of}couplings{at}.bias"],
            )
            responses = fn.conv1d(columns, weight.T[:, None], bias[0], padding=size // 2)
            parts.append(responses.max(-1).values.relu())
        x = leaky(self.norm(f"{of}shortcut.norm", self.linear(f"{of}shortcut", embedding)))
        for at in range(self.config["context_layers"]):
            message = self.linear(f"{of}context{at}.message", x, self.file["input:features"])
            message = leaky(self.norm(f"{of}context{at}.norm", message))
            heard = [window(message, 9), spread @ message, message.mean(0).expand_as(message)]
            x = x + self.linear(f"{of}context{at}.merge", *heard)
        parts.append(x)
        for layer in range(len(self.config["hidden"])):
            parts = [self.linear(f"{of}hidden{layer}", *parts).relu()]
        return self.linear(f"{of}exit", *parts)

    def forward(self) -> tuple[Tensor, Tensor]:
        """Returns the last member's logits of the residues, and the loss."""
        dca = self.file["input:couplings"]
        columns = fn.layer_norm(dca, dca.shape)[:, None]
        spread = dca / (dca.sum(1, keepdim=True) + 0.5)
        prefixes = [f"member{at}." if at else "" for at in range(self.config["members"])]
        logits = torch.stack([self.member(of, columns, spread) for of in prefixes])
        sites = (torch.arange(len(dca)) % 5 == 0).float().expand(len(logits), -1)
        weight = torch.tensor(self.config["site_weight"])
        loss = fn.binary_cross_entropy_with_logits(logits[..., 0], sites, pos_weight=weight)
        return logits[-1], loss


def difference(found: Tensor, expected: Tensor) -> float:
    """Returns the norm of the difference, relative to that of `expected`."""
    return float((found - expected).norm() / expected.norm().clamp(min=1e-12))


def main() -> None:
    """Checks and times one network."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=["contacts", "sites"])
    parser.add_argument("runs", type=int)
    parser.add_argument("file")
    args = parser.parse_args()
    network = (Contacts if args.network == "contacts" else Sites)(args.file)

    output, loss = network.forward()
    gradients = torch.autograd.grad(loss, list(network.parameters.values()))
    output_error = difference(network.file["result:output"], output.detach())
    gradient_error = max(
        difference(network.file[f"gradient:{name}"], gradient)
        for name, gradient in zip(network.parameters, gradients, strict=True)
    )
    adam = torch.optim.Adam(network.parameters.values(), 1e-4, fused=True)

    def step() -> None:
        adam.zero_grad()
        network.forward()[1].backward()
        adam.step()

    print(median_seconds(args.runs, step), output_error, gradient_error)


if __name__ == "__main__":
    main()
