"""Writes the contact map of ESM-2's own head for one protein, as a transformers user would."""

import argparse
from pathlib import Path

import numpy as np
import torch
from esm_common import encode, read_fasta
from transformers import EsmModel


def main() -> None:
    """Predicts in bf16, which is the faster precision."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("fasta", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    model = EsmModel.from_pretrained(
        args.repository, dtype=torch.bfloat16, attn_implementation="eager", add_pooling_layer=False
    ).eval()
    with torch.inference_mode():
        contacts = model.predict_contacts(*encode(read_fasta(args.fasta)))
    np.save(args.out, contacts[0].float().numpy())


if __name__ == "__main__":
    main()
