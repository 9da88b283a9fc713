"""params.yaml as frozen pydantic models. docs/settings.md says what each key means."""
