"""A FHIR R4 server that demands its token, signs clients in by SMART, and can be made to fail."""

import asyncio
import secrets
import time
from base64 import b64encode
from contextlib import asynccontextmanager

import jwt
from aiohttp import web
from yarl import URL

from tests.standins.loopback import on_loopback

MRN = "urn:oid:2.999.1"
NUMBER, TOKEN, CLIENT = "4471902", "a-token-that-the-site-was-given", "mdt-client"
OURS = {"reference": "Patient/p1"}


def patient(id="p1", number=NUMBER, given="Marisol", family="Quennell"):
    return {
        "resourceType": "Patient",
        "id": id,
        "identifier": [{"system": MRN, "value": number}],
        "name": [{"use": "official", "given": [given], "family": family}],
        "birthDate": "1958-03-14",
        "gender": "female",
    }


def result(id, value, day="2026-11-02", name="Haemoglobin", subject=OURS):
    return {
        "resourceType": "Observation",
        "id": id,
        "status": "final",
        "subject": subject,
        "code": {"text": name},
        "effectiveDateTime": day,
        "valueQuantity": {"value": value, "unit": "g/L"},
    }


def note(id, text=None, url=None, day="2026-11-03"):
    body = {"url": url} if url else {"data": b64encode(text.encode()).decode()}
    return {
        "resourceType": "DocumentReference",
        "id": id,
        "status": "current",
        "subject": OURS,
        "date": f"{day}T09:00:00Z",
        "content": [{"attachment": {"contentType": "text/plain", **body}}],
    }


def small_record():
    allergy = {"resourceType": "AllergyIntolerance", "id": "a1", "patient": OURS}
    order = {"resourceType": "MedicationRequest", "id": "m1", "subject": OURS, "intent": "order"}
    letter = b64encode(b"Biopsy shows adenocarcinoma. Quennell prefers tablets.").decode()
    return [
        patient(),
        allergy | {"code": {"text": "Penicillin"}},
        order | {"status": "active", "medicationReference": {"reference": "Medication/d1"}},
        {"resourceType": "Medication", "id": "d1", "code": {"text": "Warfarin 5 mg tablet"}},
        note("n1", url="Binary/b1"),
        {"resourceType": "Binary", "id": "b1", "contentType": "text/plain", "data": letter},
        *(result(f"o{n}", 101 + n, f"2026-10-{10 + n}") for n in range(7)),
    ]


def refusal(status, **headers):
    issue = {"severity": "error", "code": "processing", "diagnostics": "Marisol Quennell"}
    outcome = {"resourceType": "OperationOutcome", "issue": [issue]}
    return web.json_response(outcome, status=status, headers=headers)


class FhirStandIn:
    """`faults[type]` is a function from a request for that type to a response, or to None.

    It ignores If-None-Exist, and takes one value for a parameter, as a server may.
    """

    def __init__(self, page=3):
        self.resources, self.page = small_record(), page
        self.tokens = {TOKEN: float("inf")}
        self.public_key, self.token_seconds = None, 300
        self.configuration = {}
        """What its SMART configuration has besides the token endpoint."""
        self.faults, self.requests, self.assertions = {}, [], []
        self.after_create = None
        """Called when a resource has been stored. What it returns is sent instead of 201."""

    @asynccontextmanager
    async def serving(self):
        async with on_loopback(
            web.get("/fhir/.well-known/smart-configuration", self._discovery),
            web.post("/token", self._sign_in),
            web.route("*", "/fhir/{kind}{id:(/[^/]+)?}", self._handle),
        ) as self.root:
            self.url = f"{self.root}/fhir"
            yield self

    @property
    def settings(self):
        return {"fhir_url": self.url, "fhir_token": TOKEN, "fhir_identifier_system": MRN}

    @property
    def filed(self):
        return [resource for resource in self.resources if "docStatus" in resource]

    async def _discovery(self, request):
        return web.json_response({"token_endpoint": f"{self.root}/token", **self.configuration})

    async def _sign_in(self, request):
        form = await request.post()
        await self.faults.get("token", lambda: asyncio.sleep(0))()
        try:
            claims = jwt.decode(
                form["client_assertion"],
                self.public_key,
                audience=f"{self.root}/token",
                issuer=CLIENT,
                subject=CLIENT,
                options={"require": ["exp", "jti"]},
            )
        except jwt.PyJWTError:
            return web.json_response({"error": "invalid_client"}, status=400)
        assert form["grant_type"] == "client_credentials"
        assert form["client_assertion_type"].endswith(":client-assertion-type:jwt-bearer")
        assert jwt.get_unverified_header(form["client_assertion"])["kid"]
        assert claims["exp"] <= time.time() + 300
        assert claims["jti"] not in (earlier["jti"] for earlier in self.assertions)
        self.assertions.append(claims | {"scope": form["scope"]})
        self.tokens[token := secrets.token_hex()] = time.monotonic() + self.token_seconds
        return web.json_response({"access_token": token, "expires_in": self.token_seconds})

    async def _handle(self, request):
        kind, id = request.match_info["kind"], request.match_info["id"][1:]
        self.requests.append(request)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.tokens.get(token, 0) < time.monotonic():
            return refusal(401)
        fault = self.faults.get(kind, lambda _: None)(request)
        if (fault := await fault if asyncio.iscoroutine(fault) else fault) is not None:
            return fault
        if kind == "metadata":
            return web.json_response(
                {"resourceType": "CapabilityStatement", "fhirVersion": "4.0.1"}
            )
        if request.method == "POST":
            self.resources.append(await request.json() | {"id": secrets.token_hex(4)})
            instead = self.after_create and self.after_create()
            return web.Response(status=201) if instead is None else instead
        found = [resource for resource in self.resources if resource["resourceType"] == kind]
        if id:
            found = [resource for resource in found if resource["id"] == id]
            return web.json_response(found[0]) if found else refusal(404)
        return web.json_response(
            self.bundle(request, [r for r in found if _matches(r, request.query)])
        )

    def bundle(self, request, found):
        start = int(request.query.get("_offset", 0))
        following = URL(self.root).join(request.rel_url).update_query(_offset=start + self.page)
        more = start + self.page < len(found)
        return {
            "resourceType": "Bundle",
            "type": "searchset",
            "total": len(found),
            "link": [{"relation": "next", "url": str(following)}] if more else [],
            "entry": [{"resource": resource} for resource in found[start : start + self.page]],
        }


def _matches(resource, query):
    subject = resource.get("subject") or resource.get("patient")
    if "patient" in query and subject != {"reference": f"Patient/{query['patient']}"}:
        return False
    own = {f"{each['system']}|{each['value']}" for each in resource.get("identifier", ())}
    own |= {each.partition("|")[2] for each in own}
    return "identifier" not in query or query["identifier"] in own
