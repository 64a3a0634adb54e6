"""Checks of each role's model and of the embedder: one small call each, with no case in it."""

import asyncio
import ipaddress
import time
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

from mdt.app.choices import Choices
from mdt.case.outputs import Abstention
from mdt.case.values import Deidentified, Problem, Value
from mdt.kb.embedding import MINILM, Embedder, EndpointEmbedder, LocalEmbedder
from mdt.llm import embedded
from mdt.llm.call import Call
from mdt.llm.models import Models, is_toy
from mdt.operations.doctor.check import Check
from mdt.settings import Settings
from mdt.settings.models import ModelSettings

LONGEST_WAIT = 60
DOWNLOAD = "To download it now and try it: mdt doctor --download"


class Ready(Value):
    ready: str


QUESTION = Call("default", "Reply in JSON.", Deidentified('Reply with {"ready": "yes"}.'), Ready)


async def checks(settings: Settings, download: bool) -> AsyncIterator[Check]:
    choices = Choices(settings)
    roles = {"default": choices.models.default, **choices.models.roles}
    distinct: list[ModelSettings] = []
    for own in roles.values():
        distinct += [own] * (own not in distinct)
    for own in distinct:  # One at a time, so that two embedded models are never loaded together.
        served = [role for role in roles if roles[role] == own]
        name = f"model: {', '.join(served)}"
        try:
            yield await _model(name, own, served[0], download)
        except Problem as problem:
            yield Check.of(name, problem)
        if is_toy(own.model):
            detail = f"{own.model} is a toy whose medicine is worthless."
            yield Check(name, "warn", detail, "Choose another model before any real case.")
        elif not embedded.is_embedded(own.model) and _in_the_clear(own):
            yield Check(name, "warn", "Cases travel to it unencrypted.", "Use an https address.")


async def embedder(settings: Settings, download: bool) -> AsyncIterator[Check]:
    from huggingface_hub import try_to_load_from_cache

    chosen: Embedder = LocalEmbedder()
    if settings.embedding:
        chosen = EndpointEmbedder(
            _impatient(Choices(settings).models.connected(settings.embedding))
        )
    elif not (download or isinstance(try_to_load_from_cache(MINILM, "onnx/model.onnx"), str)):
        detail = f"{MINILM} (90 MB) will be downloaded for the first lesson or guideline."
        yield Check("embedder", "warn", detail, DOWNLOAD)
        return
    [vector] = await chosen.embed(["Is the embedder ready?"])
    yield Check("embedder", "ok", f"{chosen.name} gives vectors of {len(vector)} numbers.")


async def _model(name: str, own: ModelSettings, role: str, download: bool) -> Check:
    local = embedded.is_embedded(own.model)
    if local and not download and not await asyncio.to_thread(embedded.is_here, own.model):
        detail = f"{own.model} is not on this machine yet, and may take gigabytes."
        return Check(name, "warn", detail, DOWNLOAD)
    models = Models(_impatient(own), {})
    try:
        await models.start()
        began = time.monotonic()
        result = (await models.ask(QUESTION)).result
    finally:
        await models.close()
    where = "in this process" if local else f"at {_host(own) or 'OpenAI'}"
    if not isinstance(result, Abstention):
        return Check(
            name, "ok", f"{own.model} {where} answers in {time.monotonic() - began:.1f} s."
        )
    fault, _, advice = result.reason.partition("; ")
    if result.cause == "malformed":
        advice = "check that the address ends in /v1 and that the model can reply in JSON"
    elif role != "default" and advice:
        advice = f"check model, base_url and the key under [models.{role}]"
    advice = advice or "check the provider's status and quota, and the model's options"
    return Check(
        name, "fail", f"{own.model} {where}: {fault}.", f"{advice[0].upper()}{advice[1:]}."
    )


def _impatient(own: ModelSettings) -> ModelSettings:
    return own.model_copy(update={"retries": 1, "timeout": min(own.timeout, LONGEST_WAIT)})


def _host(own: ModelSettings) -> str:
    """The rest of an address can hold a key."""
    return urlsplit(own.base_url or "").hostname or ("an unusable address" if own.base_url else "")


def _in_the_clear(own: ModelSettings) -> bool:
    if not (own.base_url or "").startswith("http://"):
        return False
    try:
        return not ipaddress.ip_address(_host(own)).is_loopback
    except ValueError:
        return _host(own) != "localhost"
