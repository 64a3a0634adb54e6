"""A scripted model behind OpenAI's chat completions API."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from tests.standins.loopback import on_loopback

SEATED = ("internal_medicine", "radiology")


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None

    @property
    def shape(self):
        return self.body["response_format"].get("json_schema", {})

    @property
    def task(self):
        return self.shape.get("name")

    @property
    def prompt(self):
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else content[-1]["text"]

    @property
    def seat(self):
        found = re.findall(r"^Your seat: (.+?)\. ", self.prompt, re.MULTILINE)
        return found[-1] if found else None

    @property
    def round(self):
        """Of an opinion: one more than the last round that it is told of."""
        return max(map(int, re.findall(r"Round (\d+) positions", self.prompt)), default=0) + 1


def completion(content, finish_reason="stop", prompt_tokens=100, **message):
    message = {"role": "assistant", "content": content, **message}
    return web.json_response(
        {
            "choices": [{"index": 0, "finish_reason": finish_reason, "message": message}],
            "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 20},
        }
    )


def error(status, message="No.", code=None, wait_ms=1):
    body = {"error": {"message": message, "code": code}}
    return web.json_response(body, status=status, headers={"retry-after-ms": str(wait_ms)})


class Pause:
    """Holds the calls of one task until it is released."""

    def __init__(self):
        self.reached, self.released = asyncio.Event(), asyncio.Event()

    def release(self):
        self.released.set()


class ModelStandIn:
    """By default a panel of three agrees at once and the reviewer approves.

    `script[task]` is a dict of fields to change, or a function from the request to such a dict
    or to a whole HTTP response. `script["*"]` serves the tasks that have no script of their own.
    """

    def __init__(self, delay=0):
        self.delay = delay
        self.script = {}
        self.requests = []
        self._pauses = {}

    @asynccontextmanager
    async def serving(self):
        async with on_loopback(web.post("/{path:.*}/chat/completions", self._complete)) as root:
            self.root, self.url = root, f"{root}/v1"
            yield self

    def asked(self, task=None, **wanted):
        return [
            asked
            for asked in self.requests
            if task in (None, asked.task) and all(getattr(asked, k) == v for k, v in wanted.items())
        ]

    def prompts(self, task=None, **wanted):
        return [asked.prompt for asked in self.asked(task, **wanted)]

    def pause_before(self, task):
        self._pauses[task] = Pause()
        return self._pauses[task]

    def seconds(self, asked):
        return self.delay

    def text(self, asked, name):
        return f"The {name} of {asked.seat or asked.task}."

    async def _complete(self, request):
        asked = Asked(request.path_qs, dict(request.headers), await request.json())
        self.requests.append(asked)
        if pause := self._pauses.get(asked.task):
            pause.reached.set()
            await pause.released.wait()
        await asyncio.sleep(self.seconds(asked))
        scripted = self.script.get(asked.task, self.script.get("*", {}))
        scripted = scripted(asked) if callable(scripted) else scripted
        asked.ended = time.monotonic()
        if isinstance(scripted, web.Response):
            return scripted
        fields = asked.shape["schema"]["properties"]
        usual = {name: self._filled(asked, name, node) for name, node in fields.items()}
        said = usual | self._usual(asked, fields) | scripted
        content = json.dumps({name: said[name] for name in fields})
        return completion(content, prompt_tokens=len(asked.prompt) // 3)

    def _filled(self, asked, name, node):
        if "anyOf" in node:
            return None
        if "enum" in node:
            return node["enum"][0]
        return {"array": [], "integer": 5}.get(node["type"], self.text(asked, name))

    def _usual(self, asked, fields):
        match asked.task:
            case "Triage":
                return {"specialists": [{"specialty": s, "reason": "relevant"} for s in SEATED]}
            case "Opinion" if "enum" not in fields["answer"]:
                return {"answer": "Pneumonia"}
            case "Decision":
                answer = fields.get("answer", {}).get("enum", ["Pneumonia"])[0]
                plan = steps(advise="The plan of Decision.")
                return {"answer": answer, "recommendation": "", "plan": plan, "ask": ""}
            case "Summary":
                return {"conflict": ""}
            case "Facts":
                return {"emergency": ""}
            case "Experts":
                return {
                    "question_fields": ["chest", "infection", "imaging", "geriatrics", "renal"],
                    "option_fields": ["therapeutics", "acute care"],
                    "candidates": ["Pneumonia", "Heart failure"],
                }
            case "Differential":
                return differential(Pneumonia=90, Embolism=10)
            case "Review":
                return {"recommendation": ""}
            case "Challenge":
                return {"test": ""}
        return {}


def steps(**texts):
    """A plan, from each action and its text or texts."""
    listed = {action: [text] if isinstance(text, str) else text for action, text in texts.items()}
    return [{"action": a, "text": text, "drug": ""} for a in listed for text in listed[a]]


def differential(**percents):
    return {"diagnoses": [{"name": name, "percent": n} for name, n in percents.items()]}


def every_sentence(asked):
    """A clerk who notes each sentence of a record, under the last date before its end."""
    record = re.search(r"(?s)<record>\n(?:File: [^\n]*\n)?(.*)</record>", asked.prompt)[1]
    lines, date = [], ""
    for sentence in re.findall(r"\w[^\n]*?(?:\.(?=\s)|$)", record, re.MULTILINE)[:30]:
        date = "".join(re.findall(r"\[(?:ABOUT )?DAY [^\]]*\]", sentence)[-1:]) or date
        lines.append({"quote": sentence, "date": date, "text": sentence, "key": "no"})
    return {"lines": lines}


def cited(asked, text, *words):
    """An item of a synopsis that rests on the lines with these words."""
    rows = re.findall(r"^(\w{6}) \| (.*)", asked.prompt, re.MULTILINE)
    return {"text": text, "lines": [next(id for id, row in rows if w in row) for w in words]}
