"""What a run takes from a site's settings: its team, and nothing that could bend a result."""

import sys
from collections.abc import Sequence
from pathlib import Path

from mdt.app.choices import Choices
from mdt.case.values import Problem
from mdt.evaluation.harness.meter import EXAMINERS
from mdt.settings import Settings
from mdt.settings.models import ModelSettings
from mdt.settings.tables import Allowance

# What makes a site's team its own. Any other setting, one added later included, has its default.
OF_THE_TEAM = (
    "model", "models", "context_tokens", "embedding", "seats", "rules", "hospital",
    "prices", "currency", "visit_price",
    "openai_base_url", "openai_api_key", "openai_api_version",
    "azure_openai_endpoint", "azure_openai_api_key",
)  # fmt: skip
OPENAI = "https://api.openai.com/v1"


def isolated(site: Settings, folder: Path) -> Settings:
    store = folder / "store"
    if store.resolve() == site.data_dir.resolve():
        raise Problem(f"{store} holds the site's own cases. Set --out to another folder.")
    unlimited = Allowance(**dict.fromkeys(Allowance.model_fields, sys.maxsize))
    kept = {name: getattr(site, name) for name in OF_THE_TEAM}
    return Settings.model_construct(**kept, data_dir=store, limits=unlimited)


def each_model(
    settings: Settings, names: Sequence[str], examining: Sequence[str]
) -> list[Settings]:
    """One model takes every role in turn, but all face the same gatekeeper and judge."""
    unused = set(EXAMINERS).difference(examining)
    services = {role: own for role, own in settings.models.items() if role not in unused}
    settings = settings.model_copy(update={"models": services})
    if not names:
        return [settings]
    if not all(map(str.strip, names)):
        raise Problem("--model needs a model's name.")
    choices = Choices(settings)
    known = {own.model: own for own in [*choices.models.roles.values(), choices.models.default]}
    models = [known.get(n) or choices.models.default.model_copy(update={"model": n}) for n in names]
    examiners = {r: _pinned(choices.models.roles.get(r, models[0])) for r in examining}
    return [
        settings.model_copy(update={"model": own.model, "models": examiners | {"default": own}})
        for own in models
    ]


def _pinned(own: ModelSettings) -> ModelSettings:
    """With no address, a role would follow each model under test to its endpoint."""
    at_openai = not own.base_url and (own.api_key or own.api_key_env)
    return own.model_copy(update={"base_url": OPENAI}) if at_openai else own
