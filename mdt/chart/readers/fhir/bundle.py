"""The resources of one patient, and the references between them."""

import re
from typing import Any

from lxml import etree

from mdt.case.values import Problem
from mdt.chart.readers.fhir.values import Json, each, text
from mdt.chart.readers.markup import Element, tag
from mdt.chart.readers.summary import refuse_several_patients


class Bundle:
    def __init__(self, roots: list[Json]) -> None:
        self.resources: list[Json] = []
        self.has_more_pages = False
        self.failed_requests = 0
        self._by_reference: dict[str, Json] = {}
        self._containers: dict[int, Json] = {}
        self._contained: dict[tuple[int, str], Json] = {}
        for root in roots:
            self._add(root, "")
        refuse_several_patients(
            self._patient_of(r) for r in self.resources if not self.container(r)
        )

    def follow(self, resource: Json, link: Any) -> Json:
        """The resource that a reference names, or an empty one if it was not exported."""
        reference = _reference(link)
        if reference.startswith("#"):
            return self._contained.get(
                (id(self.container(resource) or resource), reference[1:]), {}
            )
        return self._by_reference.get(reference, {})

    def container(self, resource: Json) -> Json | None:
        return self._containers.get(id(resource))

    def _add(self, resource: Json, url: str) -> None:
        if not re.fullmatch("[A-Z][a-z][A-Za-z]+", resource["resourceType"]):
            raise Problem(
                "It is damaged: a resourceType is not spelt as FHIR has it. Export it again."
            )
        if resource["resourceType"] == "Bundle":
            self.has_more_pages |= "next" in each(resource, "link.relation")
            for entry in each(resource, "entry"):
                self.failed_requests += text(entry, "response.status")[:1] in ("4", "5")
                # In DSTU1 an entry's resource is its `content`.
                for inner in each(entry, "resource", "content", "response.outcome"):
                    self._add(inner, text(entry, "fullUrl"))
            return
        name = f"{resource['resourceType']}/{resource.get('id')}"
        if "id" in resource and self._by_reference.get(name) == resource:
            return  # Two searches found the same one.
        self.resources.append(resource)
        for inner in each(resource, "contained"):
            self.resources.append(inner)
            self._containers[id(inner)] = resource
            self._contained[id(resource), text(inner, "id")] = inner
        for reference in filter(None, (_reference({"reference": url}), name)):
            self._by_reference[reference] = resource

    def _patient_of(self, resource: Json) -> str:
        if resource["resourceType"] == "Patient":
            return text(resource, "id") or text(resource, "birthDate")
        for link in each(resource, "subject", "patient"):
            if (patient := self.follow(resource, link)).get("resourceType") == "Patient":
                return "" if self.container(patient) else self._patient_of(patient)
            if _reference(link).startswith("Patient/"):
                return _reference(link).removeprefix("Patient/")
        return ""


def _reference(link: Any) -> str:
    """Type/id, whether it was written as that, as a full address or with a version."""
    address = text(link, "reference", "reference.reference", "url")
    return "/".join(address.partition("/_history")[0].split("/")[-2:])


def from_xml(resource: Element) -> Json:
    """A resource in XML, as the same in JSON but for every element's being a list."""
    return {"resourceType": tag(resource), **_elements(resource)}


def _elements(parent: Element) -> Json:
    node: Json = {"url": parent.get("url")} if parent.get("url") else {}
    for child in filter(tag, parent):
        value: Any = child.get("value")
        if tag(child) == "div":
            value = etree.tostring(child, encoding="unicode", with_tail=False)
        elif len(child) and tag(child[0])[:1].isupper():
            value = from_xml(child[0])
        elif value is None:
            value = _elements(child)
        elif value in ("true", "false"):
            value = value == "true"
        if tag(child) == "id":
            node["id"] = value
        else:
            node.setdefault(tag(child), []).append(value)
    return node
