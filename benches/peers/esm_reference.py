"""Writes what Hugging Face transformers computes for ESM-2, which coevo's tests compare against.

python benches/peers/esm_reference.py tiny testdata/esm2_tiny
python benches/peers/esm_reference.py facebook/esm2_t12_35M_UR50D testdata/esm2_35m
"""

import argparse
from pathlib import Path

import torch
from esm_common import encode
from safetensors.torch import save_file
from transformers import EsmConfig, EsmForMaskedLM

# Crambin, with two letters that are not among the twenty.
SEQUENCE = "TTCCPSIVARSNFNVCRLPGTPEAICATYTGCIIIPGATCPGDYANXU"


def tiny_model(folder: Path) -> None:
    """Saves an ESM-2 with two narrow layers and seeded random weights."""
    config = EsmConfig(
        vocab_size=33,
        hidden_size=24,
        intermediate_size=80,
        num_hidden_layers=2,
        num_attention_heads=4,
        position_embedding_type="rotary",
        emb_layer_norm_before=False,
        token_dropout=True,
        layer_norm_eps=1e-5,
        pad_token_id=1,
        mask_token_id=32,
    )
    torch.manual_seed(0)
    model = EsmForMaskedLM(config)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.3 * torch.randn_like(parameter)
    model.save_pretrained(folder)


def main() -> None:
    """Writes `reference.safetensors`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on huggingface.co, or `tiny` to make a model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sequence", default=SEQUENCE)
    args = parser.parse_args()
    source = args.folder / "model" if args.model == "tiny" else args.model
    if args.model == "tiny":
        tiny_model(source)

    model = EsmForMaskedLM.from_pretrained(source, attn_implementation="eager").eval()
    tokens, mask = encode([args.sequence])
    with torch.inference_mode():
        states = model.esm(tokens, attention_mask=mask, output_attentions=True)
        arrays = {
            "embedding": states.last_hidden_state[0, 1:-1],
            "logits": model.lm_head(states.last_hidden_state)[0, 1:-1],
            "contacts": model.predict_contacts(tokens, mask)[0],
        }
        if args.model == "tiny":
            maps = torch.cat(states.attentions, dim=1)[0, :, 1:-1, 1:-1]
            arrays["attention"] = maps.flatten(1).T
    args.folder.mkdir(parents=True, exist_ok=True)
    arrays = {name: array.contiguous() for name, array in arrays.items()}
    # A description under this key makes the file a checkpoint that coevo can read.
    save_file(arrays, args.folder / "reference.safetensors", {"coevo": args.sequence})


if __name__ == "__main__":
    main()
