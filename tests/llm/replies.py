"""A case, and a small reply type that stands for the product's own."""

import json
from typing import Literal

from mdt.case.values import Value

CASE = "A cough for three days. Which?\nA. Pneumonia\nB. Asthma"


class Verdict(Value):
    cautions: str = ""
    confidence: Literal["low", "moderate", "high"] = "low"
    verdict: Literal["approve", "block"]


APPROVE = json.dumps({"cautions": "Secret", "verdict": "approve"})
BLOCK = json.dumps({"cautions": "Allergy.", "verdict": "block"})
