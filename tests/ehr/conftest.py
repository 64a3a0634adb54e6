import pytest

from tests.standins.fhir import FhirStandIn


@pytest.fixture
async def fhir():
    async with FhirStandIn().serving() as served:
        yield served
