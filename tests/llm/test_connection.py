"""Addresses, proxies, certificates and signing in. Every server is a stand-in on loopback."""

import asyncio
import os
import ssl
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer, TestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from mdt.case.values import Problem
from mdt.llm import connection
from mdt.llm.call import Call
from tests.llm.replies import BLOCK, Verdict
from tests.standins.loopback import free_port, on_loopback
from tests.standins.model import completion, error


@pytest.fixture
async def proxy():
    """Wants a password. Gives its address, and the methods of the requests that it has had."""
    seen = []

    async def answer(request):
        seen.append(request.method)
        return web.Response(status=407)

    async with RawTestServer(answer, host="127.0.0.1") as server:
        yield f"127.0.0.1:{server.port}", seen


@pytest.fixture
def elsewhere(monkeypatch):
    """Has the stand-ins count as another machine."""
    monkeypatch.setattr(connection, "is_this_machine", lambda _host: False)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST", "127.1"])
@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("HTTP_PROXY", "http"), ("all_proxy", "socks5"), ("ALL_PROXY", "socks")],
)
async def test_a_case_for_this_machine_never_goes_through_a_proxy(
    model, ask, proxy, monkeypatch, host, variable, scheme
):
    address, seen = proxy
    monkeypatch.setenv(variable, f"{scheme}://{address}")
    done = await ask(base_url=model.url.replace("127.0.0.1", host))

    assert (done.result.verdict, seen) == ("approve", [])


def test_an_address_that_this_machine_lacks_is_another_machines():
    assert not connection.is_this_machine("203.0.113.9")
    assert connection.is_this_machine("models.localhost")


@pytest.mark.parametrize(("scheme", "method"), [("http", "POST"), ("https", "CONNECT")])
async def test_another_machine_is_reached_by_the_proxy_whose_refusal_is_named(
    model, ask, proxy, elsewhere, monkeypatch, scheme, method
):
    address, seen = proxy
    monkeypatch.setenv(f"{scheme}_proxy", f"http://{address}")
    done = await ask(base_url=model.url.replace("http", scheme))

    assert "proxy wants a user name and password" in done.result.reason
    assert (seen, model.requests) == ([method], [])


async def test_a_socks_proxy_that_fails_is_no_traceback(ask, elsewhere, monkeypatch):
    async def nonsense(_reader, writer):
        writer.write(b"No.")
        writer.close()

    async with await asyncio.start_server(nonsense, "127.0.0.1", port := free_port()):
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        assert "any proxy" in (await ask(retries=0)).result.reason
        monkeypatch.setenv("ALL_PROXY", f"socks4://me:secret@127.0.0.1:{port}")
        with pytest.raises(Problem, match=r"^(?!.*secret).*socks5://"):
            await ask()


def certificate(path):
    """Writes a self-signed certificate for localhost, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Hospital"), timedelta(1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


async def test_a_private_authority_is_named_and_then_trusted(ask, monkeypatch, tmp_path):
    async def answer(_request):
        return completion(BLOCK)

    tls, app = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), web.Application()
    tls.load_cert_chain(authority := certificate(tmp_path / "hospital.pem"))
    app.router.add_post("/chat/completions", answer)
    server = TestServer(app, host="127.0.0.1")
    await server.start_server(ssl=tls)
    async with server:
        url = f"https://localhost:{server.port}"
        assert "SSL_CERT_FILE" in (await ask(base_url=url)).result.reason
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        assert (await ask(base_url=url)).result.verdict == "block"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"base_url": "localhost:8000/v1"}, "not an http"),
        ({"base_url": "http://[::1/v1"}, "not an http"),
        ({"api_key": "sk-“secret”"}, "OPENAI_API_KEY"),
    ],
)
async def test_a_mistyped_address_or_key_is_named(ask, table, words):
    with pytest.raises(Problem, match=words) as raised:
        await ask(**table)
    assert "secret" not in str(raised.value)


async def test_a_pasted_request_address_and_a_key_with_a_newline_work(model, ask):
    await ask(base_url=f"{model.url}/chat/completions", api_key="sk-1\n")

    assert model.requests[0].path == "/v1/chat/completions"
    assert model.requests[0].headers["Authorization"] == "Bearer sk-1"


def azure(model, path="", **site):
    return {"openai_base_url": None, "azure_openai_endpoint": model.root + path, **site}


DATED = "/openai/deployments/scripted/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("given", "version", "path"),
    [
        ("/", None, "/openai/v1/chat/completions"),
        ("/openai", None, "/openai/v1/chat/completions"),
        ("/openai/v1/", None, "/openai/v1/chat/completions"),
        ("/openai/v1/", "2024-10-21", "/openai/v1/chat/completions"),
        ("/gateway", None, "/gateway/openai/v1/chat/completions"),
        ("/openai/", "2024-10-21", DATED),
        (DATED, None, DATED),
    ],
)
async def test_azures_endpoint_is_taken_in_each_form_it_is_shown(model, ask, given, version, path):
    await ask(site=azure(model, given, azure_openai_api_key="k", openai_api_version=version))

    assert [asked.path for asked in model.requests] == [path]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (lambda: error(401), "check AZURE_OPENAI_API_KEY"),
        (lambda: error(404, code="DeploymentNotFound"), "MDT_MODEL and AZURE_OPENAI_ENDPOINT"),
        (lambda: error(403, code="AuthenticationTypeDisabled"), "sign in with Entra ID"),
    ],
)
async def test_azures_faults_name_azures_variables(model, ask, reply, words):
    model.script["*"] = lambda _: reply()

    assert words in (await ask(site=azure(model, azure_openai_api_key="k"))).result.reason


async def test_a_roles_fault_names_its_table(model, ask):
    model.script["*"] = lambda _: error(401)
    own = {"reviewer": {"base_url": f"{model.root}/other"}}

    assert "the key under [models.reviewer]" in (await ask(site={"models": own})).result.reason


@pytest.fixture
async def identity(monkeypatch):
    """A managed identity as App Service offers it. No other source of tokens is tried."""
    pytest.importorskip("azure.identity", reason="the azure extra is not installed")
    site = {"asked": [], "lasts": 86_400, "refuses": False}

    async def token(request):
        site["asked"].append(request.query["resource"])
        if site["refuses"]:
            return web.json_response({"statusCode": 400, "message": "No identity"}, status=400)
        expires = str(int(time.time()) + site["lasts"])
        return web.json_response({"access_token": f"t{len(site['asked'])}", "expires_on": expires})

    async with on_loopback(web.get("/token", token)) as url:
        for name in [n for n in os.environ if n.startswith(("AZURE_", "IDENTITY_", "MSI_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
        monkeypatch.setenv("IDENTITY_ENDPOINT", f"{url}/token")
        monkeypatch.setenv("IDENTITY_HEADER", "secret")
        yield site


@pytest.mark.parametrize("version", [None, "2024-10-21"])
async def test_azure_with_no_key_signs_in_with_entra_id(model, consult, identity, version):
    result = await consult(**azure(model, openai_api_version=version))

    assert result.status == "agreed"
    assert identity["asked"] == ["https://cognitiveservices.azure.com"]
    assert {asked.headers["Authorization"] for asked in model.requests} == {"Bearer t1"}
    assert "api-key" not in model.requests[0].headers


async def test_a_token_is_renewed_before_it_expires(model, connect, identity):
    identity["lasts"], models = 60, connect(azure(model))
    for _ in range(2):
        await models.ask(Call("lead", "", "", Verdict))

    assert [a.headers["Authorization"] for a in model.requests] == ["Bearer t1", "Bearer t2"]


async def test_a_token_goes_to_no_other_endpoint(model, ask, identity):
    await ask(site=azure(model, models={"reviewer": {"base_url": model.url}}))

    assert (identity["asked"], model.requests[0].headers["Authorization"]) == ([], "Bearer none")


async def test_a_missing_role_or_identity_is_named(model, ask, identity):
    model.script["*"] = lambda _: error(401, code="PermissionDenied")
    assert "Cognitive Services OpenAI User" in (await ask(site=azure(model))).result.reason

    identity["refuses"] = True
    assert "Entra ID gave no token" in (await ask(site=azure(model))).result.reason


async def test_entra_id_without_its_extra_says_what_to_install(model, ask, monkeypatch):
    monkeypatch.setitem(sys.modules, "azure.identity", None)

    with pytest.raises(Problem, match=r"mdt-assistant\[azure\]"):
        await ask(site=azure(model))
