"""Checks of each role's model, on an invented case, and of the embedder."""

import asyncio
import base64
import io
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mdt.app.choices import Choices
from mdt.app.consulting import start
from mdt.app.wiring import open_app
from mdt.case.outputs import Abstention
from mdt.case.values import Deidentified, Problem, Usage, Value
from mdt.kb.embedding import MINILM, MINILM_FILES, Embedder, EndpointEmbedder, LocalEmbedder
from mdt.llm import embedded, faults, hub
from mdt.llm.call import Call, Completed, R
from mdt.llm.faults import SettingNames
from mdt.llm.models import Models, is_toy, setting_names
from mdt.llm.providers import OPENAI_URL, host_of
from mdt.network import is_this_machine
from mdt.operations.doctor.check import Check
from mdt.settings import Settings
from mdt.settings.models import ModelSettings

FIRST_CALL_TIMEOUT = 60
DOWNLOAD = "To download it now and try it: mdt doctor --download"
CASE = "An adult has had a cough and a fever for three days, and takes no medicines. What next?"


class Ready(Value):
    ready: str


FIRST_CALL = Call("default", "Reply in JSON.", Deidentified('Reply with {"ready": "yes"}.'), Ready)


class TrialModel:
    """A model for the invented case. It asks for each kind of reply once, and stops at a fault."""

    def __init__(self, models: Models) -> None:
        self._models, self._lock = models, asyncio.Lock()
        self.replies: dict[type[Value], Completed[Any]] = {}
        self.fault: Abstention | None = None
        self.slowest = 0.0

    async def start(self) -> None:
        await self._models.start()

    async def ask(self, call: Call[R]) -> Completed[R]:
        async with self._lock:
            if self.fault:
                return Completed(self.fault, "", Usage())
            if call.reply not in self.replies:
                began = time.monotonic()
                done = self.replies[call.reply] = await self._models.ask(call)
                self.slowest = max(self.slowest, time.monotonic() - began)
                if isinstance(done.result, Abstention):
                    self.fault = done.result
            return self.replies[call.reply]


async def checks(settings: Settings, download: bool) -> AsyncIterator[Check]:
    choices = Choices(settings)
    default = choices.models.default
    roles = {"default": default, **choices.models.roles}
    for role, own in roles.items():  # One at a time, so that two embedded models never both load.
        served = [other for other in roles if roles[other].model_dump() == own.model_dump()]
        if role != served[0]:
            continue
        name = f"model: {', '.join(served)}"
        try:
            yield await _model(name, own, setting_names(role, own, default), settings, download)
        except Problem as problem:
            yield Check.of(name, problem)
        if is_toy(own.model):
            detail = f"{own.model} is a toy whose medicine is worthless."
            yield Check(name, "warn", detail, "Choose another model before any real case.")
        elif not embedded.is_embedded(own.model) and await asyncio.to_thread(_is_unencrypted, own):
            yield Check(name, "warn", "Cases travel to it unencrypted.", "Use an https address.")


async def embedder(settings: Settings, download: bool) -> AsyncIterator[Check]:
    chosen: Embedder = LocalEmbedder()
    if settings.embedding:
        chosen = EndpointEmbedder(
            _one_retry(Choices(settings).models.connected(settings.embedding))
        )
    elif not (download or hub.cached(MINILM, MINILM_FILES)):
        detail = f"{MINILM} (90 MB) will be downloaded for the first lesson or guideline."
        yield Check("embedder", "warn", detail, DOWNLOAD)
        return
    vector, _ = await chosen.embed([CASE, "Guidelines are embedded several passages at a time."])
    yield Check("embedder", "ok", f"{chosen.name} gives vectors of {len(vector)} numbers.")


async def _model(
    name: str, own: ModelSettings, names: SettingNames, site: Settings, download: bool
) -> Check:
    local = embedded.is_embedded(own.model)
    if local and not download and not await asyncio.to_thread(embedded.is_here, own.model):
        detail = f"{own.model} is not on this machine yet, and may take gigabytes."
        return Check(name, "warn", detail, DOWNLOAD)
    models = Models(_one_retry(own), {}, names)
    try:
        trial = await _try(models, own, site)
    finally:
        await models.close()
    # Only the host is shown, since the rest of an address can hold a key.
    where = "in this process" if local else f"at {host_of(own.base_url or OPENAI_URL)}"
    if not trial.fault:
        detail = f"{own.model} {where} ran an invented case. Its slowest call took"
        return Check(name, "ok", f"{detail} {trial.slowest:.1f} s.")
    fault, _, advice = trial.fault.reason.partition("; ")
    if trial.fault == faults.MALFORMED:
        advice = "check that the address ends in /v1 and that the model can reply in JSON"
    advice = advice or "check the provider's status and quota, and the model's timeout and options"
    return Check(
        name, "fail", f"{own.model} {where}: {fault}.", f"{advice[0].upper()}{advice[1:]}."
    )


async def _try(models: Models, own: ModelSettings, site: Settings) -> TrialModel:
    """Makes one tiny call, so that a dead endpoint is soon found, and then runs the case."""
    trial = TrialModel(models)
    await trial.start()
    try:
        async with asyncio.timeout(FIRST_CALL_TIMEOUT):
            await trial.ask(replace(FIRST_CALL, images=[_blank_image()] if site.images else []))
    except TimeoutError:
        trial.fault = faults.TIMED_OUT
    if trial.fault:
        return trial
    with TemporaryDirectory() as folder:
        scratch = Settings.model_construct(
            model=own.model,
            models={"default": own},
            hospital=site.hospital,
            seats=site.seats,
            data_dir=Path(folder),
        )
        async with open_app(scratch) as app:
            app.services = replace(app.services, model=trial)
            case = await start(app, CASE, rounds=1)
            await app.advancing.rest(case.id)
            if not trial.fault and (await app.log.load(case.id)).status == "failed":
                raise Problem("The model answered, but an invented case failed. See the log.")
    return trial


def _blank_image() -> str:
    from PIL import Image

    Image.new("RGB", (64, 64), "white").save(file := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _one_retry(own: ModelSettings) -> ModelSettings:
    return own.model_copy(update={"retries": min(own.retries, 1)})


def _is_unencrypted(own: ModelSettings) -> bool:
    url = own.base_url or OPENAI_URL
    return url.startswith("http://") and not is_this_machine(host_of(url))
