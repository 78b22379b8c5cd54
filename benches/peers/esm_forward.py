"""Prints the seconds that a peer's forward passes of ESM-2 take on each FASTA file, a line each."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from esm_common import encode, read_fasta
from huggingface_hub import hf_hub_download
from timing import median_seconds, seconds
from transformers import EsmModel

Forward = Callable[[list[str]], object]
# The tokens in a batch that are tried on a set of proteins. 0 is one protein at a time.
BATCH_TOKENS = (0, 1024, 2048)


def pytorch(repository: str, dtype: torch.dtype, compiled: bool) -> Forward:
    """Returns transformers' forward pass. A compiled one is built anew for each length."""
    model = EsmModel.from_pretrained(
        repository, dtype=dtype, attn_implementation="sdpa", add_pooling_layer=False
    ).eval()
    if compiled:
        model = torch.compile(model, dynamic=False, options={"freezing": True})

    def forward(sequences: list[str]) -> object:
        tokens, mask = encode(sequences)
        with torch.no_grad() if compiled else torch.inference_mode():
            return model(tokens, attention_mask=None if mask.all() else mask)

    return forward


def esm_cpp_int8(repository: str) -> Forward:
    """Returns esm-cpp's forward pass with quantised weights."""
    import esm_cpp

    model = esm_cpp.Model.load_from_safetensors(hf_hub_download(repository, "model.safetensors"))
    model.quantize_weights()
    return lambda sequences: model.forward_batch(
        [encode([sequence])[0][0].int().numpy() for sequence in sequences]
    )


def in_batches(forward: Forward, sequences: list[str], tokens: int) -> None:
    """Runs sequences of like length together, so that little is padding."""
    rest = sorted(sequences, key=len, reverse=True)
    while rest:
        count = max(1, tokens // len(rest[0]))
        forward(rest[:count])
        rest = rest[count:]


def time_file(forward: Forward, sequences: list[str], runs: int) -> float:
    """Times one protein several times, or a set once at the batch size that is best on a sample."""
    if len(sequences) == 1:
        return median_seconds(runs, partial(forward, sequences))
    sample = sorted(sequences, key=len)[len(sequences) // 2 - 4 :][:8]
    forward(sample[:1])
    best = min(BATCH_TOKENS, key=lambda size: seconds(partial(in_batches, forward, sample, size)))
    return seconds(partial(in_batches, forward, sequences, best))


def main() -> None:
    """Times one peer."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("peer", choices=["f32", "bf16", "compiled", "esm-cpp"])
    parser.add_argument("runs", type=int)
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()
    if args.peer == "esm-cpp":
        forward = esm_cpp_int8(args.repository)
    else:
        dtype = torch.float32 if args.peer == "f32" else torch.bfloat16
        forward = pytorch(args.repository, dtype, args.peer == "compiled")
    for path in args.files:
        print(time_file(forward, read_fasta(path), args.runs))


if __name__ == "__main__":
    main()
