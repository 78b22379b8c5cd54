"""What the scripts that run ESM-2 in PyTorch share."""

from pathlib import Path

import torch

LETTERS = "LAGVSERTIDPKQNFYMHWCXBUZO"
START, PAD, END, FIRST_LETTER = 0, 1, 2, 4


def read_fasta(path: Path) -> list[str]:
    """Returns the sequences in a FASTA file."""
    records = path.read_text().split(">")[1:]
    return ["".join(record.splitlines()[1:]) for record in records]


def encode(sequences: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the padded tokens of a batch, and its attention mask."""
    longest = max(map(len, sequences))
    rows = [
        [START, *(FIRST_LETTER + LETTERS.index(letter) for letter in sequence), END]
        + [PAD] * (longest - len(sequence))
        for sequence in sequences
    ]
    tokens = torch.tensor(rows)
    return tokens, (tokens != PAD).long()
