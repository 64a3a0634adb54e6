"""The hospital's record system, as a FHIR R4 server: look-up, fetching and filing."""
