"""Providers' own habits, as scripts for `ModelStandIn`: `model.script["*"] = deepseek`.

Ollama's and llama.cpp's follow the real servers, which `benchmarks/servers.py` runs. The rest
follow the providers' documentation and their users' reports.
"""

import json

from aiohttp import web

from tests.standins.model import completion, error


def tokens(asked):
    """As many as results take: 2.2 characters each, and one for a plain word."""
    text = "".join(message["content"] for message in asked.body["messages"])
    return text.count(" the") + int(len(text.replace(" the", "")) / 2.2)


def limit(asked):
    return asked.body.get("max_tokens") or asked.body.get("max_completion_tokens")


def example(schema):
    """The least that fits a schema."""
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {name: example(inner) for name, inner in schema["properties"].items()}
    return {"string": "Pneumonia", "array": [], "integer": 5}.get(schema.get("type"))


def answer(asked, read=100, written=20, finish_reason="stop", content=None, **reply):
    content = json.dumps(example(asked.shape["schema"])) if content is None else content
    choice = {"finish_reason": finish_reason, "message": {"role": "assistant", "content": content}}
    usage = {"prompt_tokens": read, "completion_tokens": written}
    return web.json_response({"choices": [choice], "usage": usage, **reply})


def from_the_prompt(asked):
    """Knows the reply's shape only if the prompt gives it."""
    _, found, rest = asked.prompt.partition('{"type": "object"')
    if not found:
        return completion('{"my_view": ["Pneumonia"]}')
    return completion(json.dumps(example(json.JSONDecoder().raw_decode(found + rest)[0])))


def openai_reasoning(asked):
    if "max_tokens" in asked.body:
        words = "Unsupported parameter: 'max_tokens' is not supported with this model. "
        return error(400, words + "Use 'max_completion_tokens' instead.", "unsupported_parameter")
    if limit(asked) < 12_000:
        return answer(asked, written=limit(asked), finish_reason="length", content="")
    return answer(asked, written=12_000)


def old_azure(asked):
    if asked.shape:
        words = "response_format value as json_schema is enabled only for api versions 2024-08-01"
        return error(400, words, "BadRequest")
    if limit(asked) > 4096:
        words = f"max_tokens is too large: {limit(asked)}. This model supports at most 4096"
        return error(400, words + " completion tokens.")
    return from_the_prompt(asked)


def deepseek(asked):
    if asked.shape:
        return error(400, "This response_format type is unavailable now")
    return from_the_prompt(asked)


def mistral(asked):
    draft = json.dumps(example(asked.shape["schema"])).replace("Pneumonia", "Secret")
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": draft}]}
    said = json.dumps(example(asked.shape["schema"]))
    chunks = [{"type": "text", "text": part} for part in (said[:9], said[9:])]
    return completion([thinking, *chunks])


def gemma(asked):
    if asked.body["messages"][0]["role"] == "system":
        return error(400, "System role not supported")
    return answer(asked)


def vllm(context):
    def script(asked):
        read, asked_for = tokens(asked), limit(asked) or 0
        if read + asked_for <= context:
            return answer(asked, read)
        return error(
            400,
            f"This model's maximum context length is {context} tokens. However, you requested "
            f"{asked_for} output tokens and your prompt contains at least {read} input tokens.",
        )

    return script


def bedrock(context):
    def script(asked):
        read, asked_for = tokens(asked), limit(asked) or 1024
        if read + asked_for <= context:
            return answer(asked, read)
        words = "input length and `max_tokens` exceed context limit"
        return error(400, f"{words}: {read} + {asked_for} > {context}")

    return script


def ollama(context, keeps=None, written=20, fingerprint="fp_ollama"):
    """Cuts a prompt that does not fit to `keeps` tokens: the context, or in later versions half."""

    def script(asked):
        read = tokens(asked) if tokens(asked) <= context else keeps or context
        return answer(asked, read, min(written, limit(asked)), system_fingerprint=fingerprint)

    return script


def llama_cpp(context):
    def script(asked):
        if (read := tokens(asked)) >= context:
            words = f"request ({read} tokens) exceeds the available context size ({context} tokens)"
            return error(400, words, 400)
        if read + 200 > context:
            return answer(asked, read, context - read, "length", content='{"')
        return answer(asked, read)

    return script


def openrouter_error(code, message="Provider returned error"):
    return web.json_response({"error": {"code": code, "message": message}})


def gemini_error(status, message, kind):
    body = [{"error": {"code": status, "message": message, "status": kind}}]
    return web.json_response(body, status=status, headers={"retry-after-ms": "1"})


def finished(reason, **choice):
    """A reply with no message, as a filter or a fault leaves it."""
    return web.json_response({"choices": [{"index": 0, "finish_reason": reason, **choice}]})
