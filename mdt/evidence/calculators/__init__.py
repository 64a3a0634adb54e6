"""Clinical calculators. A model or a person names the inputs; code does the sum."""

from mdt.evidence.calculators.calculation import Calculation, calculate
from mdt.evidence.calculators.catalogue import Calculator, calculators
from mdt.evidence.calculators.for_case import calculate_for
from mdt.evidence.calculators.inputs import parse_inputs

__all__ = ["Calculation", "Calculator", "calculate", "calculate_for", "calculators", "parse_inputs"]
