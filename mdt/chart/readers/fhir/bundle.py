"""The resources of one patient, and the references between them."""

from mdt.case.values import Problem
from mdt.chart.readers.fhir.values import Json, moment


class Bundle:
    def __init__(self, roots: list[Json]) -> None:
        self.resources: list[Json] = []
        self.has_more_pages = False
        self._by_reference: dict[str, Json] = {}
        for root in roots:
            self._add(root, "")
        if len(set(filter(None, map(self._patient_of, self.resources)))) > 1:
            raise Problem("It holds more than one patient. Export this patient's record alone.")
        self._panels = {
            id(member): resource
            for resource in self.resources
            for link in resource.get("result", []) + resource.get("hasMember", [])
            if (member := self.follow(resource, link))
        }

    def follow(self, resource: Json, link: Json) -> Json:
        """The resource that a reference names, or an empty one if it was not exported."""
        reference = _reference(link)
        if reference.startswith("#"):
            contained = resource.get("contained", [])
            return next((r for r in contained if r.get("id") == reference[1:]), {})
        return self._by_reference.get(reference, {})

    def taken_at(self, result: Json) -> str:
        """A result may carry no date but its panel's, or its report's."""
        panel = self._panels.get(id(result), {})
        return moment(result) or moment(panel) or moment(self._panels.get(id(panel), {}))

    def _add(self, resource: Json, url: str) -> None:
        if resource["resourceType"] == "Bundle":
            relations = [link.get("relation") for link in resource.get("link", [])]
            self.has_more_pages |= "next" in relations
            for entry in resource.get("entry", []):
                if entry.get("resource"):
                    self._add(entry["resource"], entry.get("fullUrl", ""))
            return
        self.resources += [resource, *resource.get("contained", [])]
        for reference in filter(None, (url, f"{resource['resourceType']}/{resource.get('id')}")):
            self._by_reference[reference] = resource

    def _patient_of(self, resource: Json) -> str:
        link = resource.get("subject") or resource.get("patient")
        if resource["resourceType"] != "Patient" and isinstance(link, dict):
            resource = self.follow(resource, link)
            if not resource and _reference(link).startswith("Patient/"):
                return _reference(link).removeprefix("Patient/")
        return str(resource.get("id", "")) if resource.get("resourceType") == "Patient" else ""


def _reference(link: Json) -> str:
    """Type/id, whether it was written as that, as a full address or with a version."""
    return "/".join(link.get("reference", "").partition("/_history")[0].split("/")[-2:])
