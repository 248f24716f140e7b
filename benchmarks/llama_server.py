"""Serve the demo's model with a real llama-server on loopback, and learn the demo's task.

python -m benchmarks.llama_server
"""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import safetensors
from huggingface_hub import snapshot_download

from skillratchet.api import demo

DEMO_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SIZES = {
    "max_position_embeddings": "context_length",
    "hidden_size": "embedding_length",
    "num_hidden_layers": "block_count",
    "intermediate_size": "feed_forward_length",
    "num_attention_heads": "head_count",
    "num_key_value_heads": "head_count_kv",
    "rms_norm_eps": "layer_norm_rms_eps",
    "rope_theta": "rope_freq_base",
}


@contextmanager
def serve(name, folder):
    model = write_gguf(name, folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --offline --ctx-size 8192 --parallel 1".split()
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(["llama-server", "-m", model, *flags], stdout=log, stderr=log)
    try:
        while not is_healthy(port):
            if server.poll() is not None:
                raise RuntimeError((folder / "server.log").read_text()[-2000:])
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        server.wait()


def is_healthy(port):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


def write_gguf(name, path):
    """The weights are stored in 8 bits."""
    source = Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"]))
    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(path, config["model_type"], use_temp_file=True)
    for key in SIZES.keys() & config.keys():
        getattr(writer, f"add_{SIZES[key]}")(config[key])
    add_tokenizer(writer, source, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for file in sorted(source.glob("*.safetensors")):
        with safetensors.safe_open(file, "pt") as tensors:
            for key in tensors.keys():  # noqa: SIM118 - not a dict
                weights = interleave(key, tensors.get_tensor(key).float().numpy(), config)
                kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
                target = names.get_name(key, try_suffixes=(".weight",))
                writer.add_tensor(target, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def interleave(key, weights, config):
    """llama.cpp rotates neighbouring rows of a head, where transformers rotates its two halves."""
    counts = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}
    if (count := counts.get(key.split(".")[-2])) is None:
        return weights
    return (
        weights.reshape(config[count], 2, -1, weights.shape[1])
        .swapaxes(1, 2)
        .reshape(weights.shape)
    )


def add_tokenizer(writer, source, config):
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    added = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()} | added
    numbers = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([texts[number] for number in numbers])
    writer.add_token_types([gguf.TokenType["CONTROL" if n in added else "NORMAL"] for n in numbers])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def main():
    files = Path(demo.__file__).parent
    with TemporaryDirectory() as name, serve(DEMO_MODEL, Path(name)) as url:
        Path(name, "skillratchet.toml").write_text(
            f'agent = "served"\nteacher = "examples"\noptions = "answers"\nconcurrency = 1\n'
            f'[models.served]\nmodel = "openai:{DEMO_MODEL}"\nurl = "{url}"\n'
            "temperature = 0\nmax_tokens = 8\n"
        )
        flags = ["--tasks", files / "tasks.csv", "--skill", files / "SKILL.md", "--calls", "800"]
        subprocess.run(
            [sys.executable, "-m", "skillratchet", "learn", *flags], cwd=name, check=True
        )


if __name__ == "__main__":
    main()
