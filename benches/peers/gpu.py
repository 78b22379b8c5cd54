"""Times PyTorch on the rows of a `cargo xtask profile --json` file that have a peer.

Prints a table of both times. The timing is that of the profile: the median over bursts of calls,
each awaited once.
"""

import argparse
import contextlib
import gzip
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from timing import median_seconds, seconds
from torch import Tensor
from torch.nn import functional as fn

Work = Callable[[], object]
Peers = Iterator[tuple[str, float]]
SLOPE = 0.01
BURST, BURSTS = 0.02, 5
ESM_SIZES = {"650M": (33, 1280), "8M": (6, 320)}
ALPHABET = "-ACDEFGHIKLMNPQRSTVWY"
MOST_ITERATIONS = 500


def burst(work: Work, runs: int) -> None:
    """Queues the work so many times, and waits for it."""
    for _ in range(runs):
        work()
    if torch.get_default_device().type == "cuda":
        torch.cuda.synchronize()


def timed(work: Work) -> float:
    """Returns the seconds of one call, after a few that compile it."""
    burst(work, 3)
    runs = math.ceil(BURST / seconds(lambda: burst(work, 1)))
    return median_seconds(BURSTS, lambda: burst(work, runs)) / runs


def leaves(*shapes: tuple[int, ...]) -> list[Tensor]:
    """Returns tensors of values between -1 and 1 that take gradients."""
    return [(2 * torch.rand(shape) - 1).requires_grad_() for shape in shapes]


def passes(forward: Callable[..., list[Tensor]], inputs: list[Tensor], backward: bool) -> float:
    """Returns the seconds of a forward pass, with its backward pass if that is asked for."""
    if not backward:
        with torch.no_grad():
            return timed(lambda: forward(*inputs))
    dy = [torch.rand_like(output) for output in forward(*inputs)]
    return timed(lambda: torch.autograd.grad(forward(*inputs), inputs, dy))


def global_attention(n: int, backward: bool) -> Peers:
    """Times CoGANPPIS's eq. 1 to 3, eager and compiled."""
    prior = torch.rand(n, n)

    def forward(h: Tensor, keys: Tensor, weight: Tensor, q: Tensor, r: Tensor) -> list[Tensor]:
        hidden = fn.leaky_relu((h[:, None] * h) @ weight, SLOPE)
        return [(hidden @ q + keys + r * prior).softmax(-1) @ h]

    inputs = leaves((n, 64), (n,), (64, 64), (64,), (1,))
    yield "eager", passes(forward, inputs, backward)
    torch.compiler.reset()
    yield "torch.compile", passes(torch.compile(forward, dynamic=False), inputs, backward)


def message_passing(n: int, backward: bool) -> Peers:
    """Times PCP-GC-LM's eq. 1 to 5. The edge update is dense, since it covers every pair."""
    from torch_geometric.nn import SimpleConv

    mean, scores, pair_map = SimpleConv(aggr="mean"), torch.rand(n, n), torch.rand(n, n, 64)
    apart = (torch.arange(n) - torch.arange(n)[:, None]).abs()
    itself, near = apart == 0, (apart > 0) & (apart < 10)

    def forward(
        nodes: Tensor, added: Tensor, first: Tensor, second: Tensor, *layers: Tensor
    ) -> list[Tensor]:
        best = scores.masked_fill(itself, -math.inf).topk(min(40, n - 1)).indices
        edge_index = near.scatter(1, best, True).nonzero().T.flip(0)
        edges = torch.cat([added, pair_map], -1)
        hidden = fn.leaky_relu(fn.linear(edges, *layers[:2]) + first[:, None] + second, SLOPE)
        return [mean(nodes, edge_index), fn.linear(torch.cat([edges, hidden], -1), *layers[2:])]

    inputs = leaves((n, 96), (n, n, 16), (n, 16), (n, 16), (16, 80), (16,), (16, 96), (16,))
    yield "PyTorch Geometric", passes(forward, inputs, backward)


def esm(size: str, n: int) -> Peers:
    """Times transformers' contact head in bf16, which needs every attention map."""
    from transformers import EsmConfig, EsmModel

    layers, width = ESM_SIZES[size]
    config = EsmConfig(
        vocab_size=33,
        pad_token_id=1,
        mask_token_id=32,
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=20,
        position_embedding_type="rotary",
        token_dropout=True,
        attn_implementation="eager",
    )
    model = EsmModel(config, add_pooling_layer=False).to(torch.bfloat16).eval()
    tokens = torch.tensor([[0, *(4 + at % 20 for at in range(n)), 2]])
    mask = torch.ones_like(tokens)
    with torch.inference_mode():
        yield "transformers, bf16", timed(lambda: model.predict_contacts(tokens, mask))


class Reached(Exception):
    """Ends a fit that has come as low as coevo's."""


def plmdca(alignment: Path, row: dict[str, Any]) -> Peers:
    """Times reweighting, and L-BFGS on the same objective until it is as low as coevo's."""
    with gzip.open(alignment, "rt") as file:
        codes = torch.tensor([[max(0, ALPHABET.find(x)) for x in line.strip()] for line in file])
    n, q, losses = codes.shape[1], len(ALPHABET), []

    def fit(iterations: int) -> None:
        x = fn.one_hot(codes, q).flatten(1).float()
        weights = 1 / (x @ x.T >= math.ceil(0.8 * n - 1e-9)).sum(1)
        upper = torch.kron(torch.ones(n, n).triu(1), torch.ones(q, q))
        fields = torch.zeros(n * q, requires_grad=True)
        couplings = torch.zeros(n * q, n * q, requires_grad=True)
        optimiser = torch.optim.LBFGS(
            [fields, couplings], max_iter=iterations, history_size=5, line_search_fn="strong_wolfe"
        )

        def objective() -> Tensor:
            optimiser.zero_grad()
            pairs = couplings * upper
            logits = torch.addmm(fields, x, pairs + pairs.T).view(-1, q)
            cells = fn.cross_entropy(logits, codes.flatten(), reduction="none").view(-1, n)
            loss = (cells.sum(1) * weights).sum() + row["penalties"][0] * fields.square().sum()
            loss = loss + row["penalties"][1] * pairs.square().sum()
            losses.append(loss.item())
            if losses[-1] <= row["objective"]:
                raise Reached
            loss.backward()
            return loss

        with contextlib.suppress(Reached):
            optimiser.step(objective)

    fit(2)
    losses.clear()
    time = seconds(lambda: burst(lambda: fit(MOST_ITERATIONS), 1))
    gap = min(losses) / row["objective"] - 1
    yield f"L-BFGS, {len(losses)} evaluations, objective {gap:+.1e}", time


def peers(row: dict[str, Any], alignment: Path) -> Peers:
    """Returns the name and the seconds of each of a row's peers."""
    match row["kernel"].replace(",", "").split():
        case ["global", "attention", *rest] if rest != ["backward"]:
            yield from global_attention(row["length"], bool(rest))
        case ["message", "passing", *rest]:
            yield from message_passing(row["length"], bool(rest))
        case ["ESM-2", size, *_]:
            yield from esm(size, row["length"])
        case ["plmDCA", "fit"]:
            yield from plmdca(alignment, row)


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path)
    parser.add_argument("alignment", type=Path, help="the profile's, gzipped, a row to a line")
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()
    torch.set_default_device(args.device)
    torch.manual_seed(0)
    # coevo's products are on tensor cores, so PyTorch's may be too.
    torch.set_float32_matmul_precision("high")
    print("| Kernel | L | coevo, µs | Peer | Peer, µs | Ratio |")
    print("| --- | ---: | ---: | --- | ---: | ---: |")
    for row in json.loads(args.profile.read_text())["rows"]:
        for peer, time in peers(row, args.alignment):
            ours = f"{row['kernel']} | {row['length']} | {1e6 * row['seconds']:.1f}"
            print(
                f"| {ours} | {peer} | {1e6 * time:.1f} | {time / row['seconds']:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
