"""Convert a downloaded SmolLM2 model to the 8-bit GGUF file that llama.cpp serves.

scripts/local-model runs this in an environment of its own, with gguf, ml-dtypes and safetensors.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  Importing it teaches NumPy bfloat16, the type of the weights.
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

ARCHITECTURE = gguf.MODEL_ARCH.LLAMA
QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def add_dimensions(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    # This adds the merges, the ids of the start and end tokens, and the chat template.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def interleave_rotary_pairs(weights: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Reorder each head's rows: transformers rotates i with i + half, llama.cpp 2i with 2i + 1."""
    half = head_size // 2
    within_head = [row for i in range(half) for row in (i, i + half)]
    return weights[
        [start + row for start in range(0, len(weights), head_size) for row in within_head]
    ]


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(ARCHITECTURE, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for source_name, stored in sorted(load_file(folder / "model.safetensors").items()):
        name = names.get_name(source_name, try_suffixes=[".weight"])
        if name is None:
            raise SystemExit(f"{folder} is not a SmolLM2 model: it has a tensor {source_name}.")
        weights = stored.astype(np.float32)
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            weights = interleave_rotary_pairs(weights, head_size)
        if weights.ndim == 1:  # llama.cpp takes the norms' scales in full precision only.
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, QUANTISATION), raw_dtype=QUANTISATION)


def convert(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    # An interrupted conversion must not pass for a finished one.
    partial = output.with_name(f"{output.name}.partial")
    writer = gguf.GGUFWriter(partial, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    add_dimensions(writer, config)
    add_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds model.safetensors and the JSON files")
    parser.add_argument("output", type=Path, help="the .gguf file to write")
    arguments = parser.parse_args()
    if arguments.output.suffix != ".gguf":
        parser.error(f"the output's name must end in .gguf: {arguments.output}")
    try:
        convert(arguments.folder, arguments.output)
    except OSError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
