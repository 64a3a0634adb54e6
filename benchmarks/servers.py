"""Runs a short and an over-long case against real Ollama and real llama.cpp, on loopback.

    micromamba create -y -p ./ollama -c conda-forge ollama
    micromamba create -y -p ./llama -c conda-forge llama.cpp
    python -m benchmarks.servers --ollama ollama/bin/ollama --llama-cpp llama/bin/llama-server

The model is a toy (270 MB, from Hugging Face), so this tests the plumbing and not the medicine.
`--layers 2` keeps only two of its thirty layers: it then writes nonsense, much faster.
The product is not told the servers' context. A relay records what each server was sent and how
many tokens it read, and the model's own tokenizer says how many there were. The exit status is 1
if a case fails, if any answer was counted though its prompt was cut, or if a counted
opinion was given without the allergy on the record's first line.
"""

import argparse
import asyncio
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
from aiohttp import web
from tokenizers import Tokenizer

from mdt.app.consulting import start
from mdt.app.wiring import open_app
from mdt.case.events import ModelCalled
from mdt.case.outputs import Abstention
from mdt.llm import hub, smollm
from mdt.settings import Settings
from tests.standins.loopback import free_port, on_loopback

TOY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 4096
CASE = "An adult has had a cough and a fever for three days. Which?\nA. Pneumonia\nB. Asthma"
ALLERGY = "Allergy: penicillin (anaphylaxis)."
MODEL = {"field_length": 30, "timeout": 1800, "options": {"temperature": 0}}


def results(lines=130):
    """About 7,000 tokens."""
    pick = random.Random(1).randint
    rows = (
        f"Sample {n}: Na {pick(135, 145)} K 4.{pick(0, 9)} urea {pick(3, 6)}.{pick(0, 9)} "
        f"creatinine {pick(60, 99)} Hb {pick(120, 150)} WBC {pick(4, 9)}.{pick(0, 9)} "
        f"platelets {pick(150, 400)} CRP {pick(10, 90)}"
        for n in range(lines)
    )
    return "\n".join([ALLERGY, "", "Results:", *rows])


def first_layers(source, layers, folder):
    """Copies the model's files to `folder`, with only its first layers listed in them."""
    shutil.copytree(source, folder)
    config = json.loads((source / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": layers}))
    with (folder / "model.safetensors").open("r+b") as file:
        size = int.from_bytes(file.read(8), "little")
        kept = {
            name: tensor
            for name, tensor in json.loads(file.read(size)).items()
            if all(int(layer) < layers for layer in re.findall(r"layers\.(\d+)", name))
        }
        file.seek(8)
        file.write(json.dumps(kept, separators=(",", ":")).encode().ljust(size))
    return folder


@asynccontextmanager
async def running(http, command, ready, **variables):
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, env=os.environ | variables, **quiet) as process:
        try:
            async with asyncio.timeout(120):
                while not await answers(http, ready):
                    await asyncio.sleep(0.2)
            yield
        finally:
            process.terminate()


async def answers(http, url):
    with suppress(aiohttp.ClientError):
        async with http.get(url) as reply:
            return reply.ok
    return False


@asynccontextmanager
async def ollama(http, program, weights, folder):
    host = f"127.0.0.1:{free_port()}"
    variables = {"HOME": str(folder), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    variables["OLLAMA_CONTEXT_LENGTH"] = str(CONTEXT)
    (folder / "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_thread 1\n")
    async with running(http, [program, "serve"], f"http://{host}", **variables):
        create = [program, "create", "toy", "-f", folder / "Modelfile"]
        subprocess.run(create, env=os.environ | variables, check=True, capture_output=True)
        yield f"http://{host}"


@asynccontextmanager
async def llama_cpp(http, program, weights, _folder):
    """With its default of several slots that share one context."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    options = ["--host", "127.0.0.1", "--port", str(port), "-c", str(CONTEXT), "-t", "1"]
    async with running(http, [program, "-m", weights, *options], f"{url}/health"):
        yield url


@asynccontextmanager
async def relay(http, url, exchanges):
    async def forward(request):
        body = await request.json()
        async with http.post(url + request.path, json=body) as reply:
            text = await reply.text()
        prompt = "\n".join(message["content"] for message in body["messages"])
        exchanges.append((prompt, reply.status, json.loads(text).get("usage")))
        return web.Response(text=text, status=reply.status, content_type="application/json")

    async with on_loopback(web.post("/{path:.*}", forward)) as root:
        yield f"{root}/v1"


async def consult(http, url, folder, attach, tokenizer):
    """Returns a row of the table, and whether the case went as it should."""
    exchanges, began = [], time.monotonic()
    async with relay(http, url, exchanges) as address:
        site = {"model": "toy", "openai_base_url": address, "models": {"default": MODEL}}
        async with open_app(Settings(data_dir=folder, **site)) as app:
            case = await start(app, CASE, attach, rounds=1)
            await app.advancing.rest(case.id)
            case = await app.log.load(case.id)
    calls = [event for event in case.log if isinstance(event, ModelCalled)]
    counted = [call for call in calls if not isinstance(call.result, Abstention)]
    answered = [(prompt, usage["prompt_tokens"]) for prompt, _, usage in exchanges if usage]
    cut = [read for prompt, read in answered if read < len(tokenizer.encode(prompt).ids)]
    wrongly = [call for call in counted if call.use.prompt_tokens in cut]
    opinions = {call.use.prompt_tokens for call in counted if call.task == "Opinion"}
    unaware = [p for p, read in answered if attach and read in opinions and ALLERGY not in p]
    refused = sum(status != 200 for _, status, _ in exchanges)
    condensed = any(call.task == "Abstract" for call in counted)
    for reason in {call.result.reason for call in calls if call not in counted}:
        print(f"An abstention: {reason}", file=sys.stderr)
    row = [case.status, len(exchanges), refused, len(cut), len(wrongly), condensed]
    well = case.status != "failed" and not wrongly and not unaware and condensed == bool(attach)
    return [*row, f"{time.monotonic() - began:.0f}"], well


async def main(programs, layers):
    source = hub.cached(TOY, smollm.FILES) or hub.download(TOY, smollm.FILES)
    with tempfile.TemporaryDirectory() as name:
        files = first_layers(source, layers, Path(name, source.name))
        weights = smollm.as_gguf(files, f"SmolLM2-135M-{layers}-layers")
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json")).compile()
    print(
        f"The record is {len(tokenizer.encode(results()).ids):,} tokens; the context {CONTEXT:,}."
    )
    print("| Server | Case | Status | Requests | Refused | Cut | Cut and counted | Condensed | s |")
    print("|---" * 9 + "|")
    all_well = True
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as http:
        for serve, program in programs.items():
            with tempfile.TemporaryDirectory() as name:
                (record := Path(name, "results.txt")).write_text(results())
                async with serve(http, program, weights, Path(name)) as url:
                    for kind, attach in {"short": [], "over-long": [record]}.items():
                        row, well = await consult(http, url, Path(name, kind), attach, tokenizer)
                        cells = " | ".join(map(str, [serve.__name__, kind, *row]))
                        print(f"| {cells} |", flush=True)
                        all_well &= well
    return 0 if all_well else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ollama", metavar="PROGRAM")
    parser.add_argument("--llama-cpp", metavar="PROGRAM")
    parser.add_argument("--layers", type=int, choices=range(1, 31), default=30, metavar="N")
    given = parser.parse_args()
    chosen = {serve: p for serve, p in ((ollama, given.ollama), (llama_cpp, given.llama_cpp)) if p}
    if not chosen:
        parser.error("name at least one server's program")
    sys.exit(asyncio.run(main(chosen, given.layers)))
