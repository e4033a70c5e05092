"""Every form in which values are stored, and its shape."""

import pkgutil
from importlib import import_module

import poolbot
from poolbot.store.forms import StoredForm


def shapes():
    """By name and version. Each line is a field of a class that the form holds, with its type and any default."""
    names = [module.name for module in pkgutil.walk_packages(poolbot.__path__, "poolbot.") if "._" not in module.name]
    values = [value for name in names for value in vars(import_module(name)).values()]
    forms = {f"{form.name} {form.version}": form for form in values if type(form) is StoredForm}
    return {name: sorted(_fields(forms[name].adapter.json_schema())) for name in sorted(forms)}


def _fields(schema):
    for part in (schema, *schema.get("$defs", {}).values()):
        for name, field in part.get("properties", {}).items():
            optional = "" if name in part.get("required", ()) else "?"
            for kind in _kinds(field):
                yield f"{part['title']}.{name}{optional}: {kind}"


def _kinds(field):
    """One for each thing that it can be, so that a new choice adds a line and changes none."""
    if choices := field.get("anyOf") or field.get("oneOf"):
        return [kind for choice in choices for kind in _kinds(choice)]
    if "enum" in field or "const" in field:
        return [repr(value) for value in field.get("enum", [field.get("const")])]
    inner = field.get("items") or field.get("additionalProperties")
    if isinstance(inner, dict):
        return [f"{field['type']} of {kind}" for kind in _kinds(inner)]
    return [field.get("type") or field.get("$ref", "any").rpartition("/")[2]]
