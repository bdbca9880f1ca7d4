"""The reference, written as Markdown from signatures and docstrings: numpydoc sections with Markdown in them."""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, is_protocol

from numpydoc.docscrape import NumpyDocString, Parameter

from evosift import EvolutionarySelector
from evosift.model.aim import Aim
from evosift.plugins.options import Option, describe, options_of
from evosift.plugins.registry import registry
from evosift.tasks.plugins import default_text
from evosift.tasks.settings import Settings, base_config, default_sections

Blocks = Iterator[str]

KINDS = {
    "task": "Tasks",
    "dataset": "Datasets",
    "reader": "Readers of new rows",
    "extractor": "Extractors",
    "classifier": "Classifiers",
    "fitness": "Fitness functions",
    "search": "Searches",
    "prior": "Priors",
    "baseline": "Baselines",
}
USERS_MODULES = ["evosift", "evosift.study", "evosift.report"]
AUTHORS_MODULES = ["evosift.genetic", "evosift.scoring", "evosift.tasks", "evosift.export", "evosift.testing"]
AUTHORS_MODULES += ["evosift.plugins.hookspecs", "evosift.plugins.capabilities"]


def write_reference(folder: Path) -> list[str]:
    """Write the pages, and return their names in order."""
    pages = {"options": general_options()} | {kind: components(kind) for kind in KINDS}
    shown: set[int] = set()
    pages["library"] = library("Classes and functions", USERS_MODULES, shown)
    pages["extending"] = library("Classes and functions for plugins", AUTHORS_MODULES, shown)
    folder.mkdir(exist_ok=True)
    for name, blocks in pages.items():
        (folder / f"{name}.md").write_text("\n\n".join(filter(None, blocks)) + "\n", encoding="utf-8")
    return [f"{folder.name}/{name}" for name in pages]


def general_options() -> Blocks:
    yield "# General options"
    yield "## Top-level options"
    config, sections = base_config(), default_sections()
    top = {
        name: replace(option, default=config[name]) for name, option in options_of(Settings).items() if name in config
    }
    yield from option_list("", top, docstring_of(Settings))
    for name, owner in {"selector": EvolutionarySelector, "threshold": Aim}.items():
        yield f"## `{name}.*`"
        docstring = docstring_of(owner)
        yield text_of(docstring["Summary"])
        yield from option_list(f"{name}.", {key: options_of(owner)[key] for key in sections[name]}, docstring)


def components(kind: str) -> Blocks:
    yield f"# {KINDS[kind]}"
    for component in registry().components(kind):
        if component.package == "evosift":
            is_typed = kind not in ("reader", "prior", "baseline")
            prefix = {"reader": "dataset.", "task": f"{component.name}.", "prior": ""}.get(kind, f"{kind}.")
            docstring = docstring_of(component.factory)
            yield f"## `{kind}={component.name}`" if is_typed else f"## `{component.name}`"
            yield from introduction(docstring)
            yield from option_list(prefix, options_of(component.factory), docstring)
            yield from further_sections(docstring)


def option_list(prefix: str, options: Mapping[str, Option], docstring: NumpyDocString) -> Blocks:
    """List the options as they are typed, with their defaults. Those that share an explanation share an entry."""
    left = dict(options)
    for entry in [*docstring["Parameters"], *(Parameter(name, "", []) for name in options)]:
        if own := [left.pop(name) for name in entry.name.split(", ") if name in left]:
            term = ", ".join(f"`{prefix}{option.name}={default_text(option)}`" for option in own)
            yield definition(term, text_of(entry.desc), allowed_text(own, entry.type))


def allowed_text(options: list[Option], written: str) -> str:
    """Say which values the annotations allow, or where they allow any object, what the docstring has `written`."""
    allowed = "; ".join(dict.fromkeys(describe(option.hint) for option in options))
    if "an object" in allowed:
        allowed = written.removesuffix("optional").removesuffix(", ")
    return allowed and f"*Values: {text_of([allowed])}.*"


def library(title: str, modules: list[str], shown: set[int]) -> Blocks:
    yield f"# {title}"
    for module in map(import_module, modules):
        yield f"## `{module.__name__}`"
        yield f"```{{py:currentmodule}} {module.__name__}\n```"
        for name in public_names(module):
            member = getattr(module, name)
            is_defined_here = getattr(member, "__module__", "").startswith("evosift.")
            if is_defined_here and (inspect.isclass(member) or inspect.isfunction(member)) and id(member) not in shown:
                shown.add(id(member))
                yield described("class" if inspect.isclass(member) else "function", name, member)


def public_names(module: Any) -> list[str]:
    own = [name for name, member in vars(module).items() if getattr(member, "__module__", "") == module.__name__]
    return getattr(module, "__all__", [name for name in own if not name.startswith("_")])


def described(role: str, name: str, member: Any) -> str:
    docstring = docstring_of(member)
    blocks = [*introduction(docstring), *titled_list(docstring, "Parameters"), *further_sections(docstring)]
    if role == "class":
        blocks += methods(member)
    fence = "`" * (5 if role == "class" else 4)
    signature = "" if role == "property" else signature_of(member)
    return "\n\n".join([f"{fence}{{py:{role}}} {name}{signature}", *filter(None, blocks), fence])


def methods(owner: type) -> Blocks:
    """Describe the public methods and properties that evosift itself documents."""
    for name, member in vars(owner).items():
        function = getattr(member, "__func__", member)
        if name.startswith("_") or not function.__doc__:
            continue
        if inspect.isfunction(function) and function.__module__.startswith("evosift."):
            yield described("method", name, function)
        elif isinstance(member, property):
            yield described("property", name, member)


def signature_of(member: Any) -> str:
    """Return the parameters with their defaults. The docstring says more of their types than annotations do."""
    if inspect.isclass(member) and (is_protocol(member) or not inspect.isfunction(member.__init__)):
        return ""
    parameters = inspect.signature(member, annotation_format=Format.STRING).parameters.values()
    bare = [own.replace(annotation=own.empty) for own in parameters if own.name not in ("self", "cls")]
    return str(inspect.Signature(bare))


def docstring_of(member: Any) -> NumpyDocString:
    return NumpyDocString(inspect.cleandoc(member.__doc__ or ""))


def introduction(docstring: NumpyDocString) -> Blocks:
    yield text_of(docstring["Summary"])
    yield text_of(docstring["Extended Summary"])


def further_sections(docstring: NumpyDocString) -> Blocks:
    for title in ("Attributes", "Returns", "Raises"):
        yield from titled_list(docstring, title)
    for title in ("Notes", "References"):
        if docstring[title]:
            yield f"**{title}**\n\n{text_of(docstring[title])}"
    if docstring["Examples"]:
        yield "\n".join(["```pycon", *docstring["Examples"], "```"])


def titled_list(docstring: NumpyDocString, title: str) -> Blocks:
    if docstring[title]:
        yield f"**{title}**"
    for entry in docstring[title]:
        term = f"`{entry.name}` " * bool(entry.name) + f"*{text_of([entry.type])}*" * bool(entry.type)
        yield definition(term, text_of(entry.desc))


def definition(term: str, *texts: str) -> str:
    body = " ".join(filter(None, texts)).replace("\n", "\n  ")
    return f"{term}\n: {body or '<!-- -->'}"


def text_of(lines: list[str]) -> str:
    """Join a docstring's lines. Outside code, signs such as those of `2 * d < n` are text, but a bold lead-in stays."""
    code, lead_in = r"`[^`]*`|^ {4}.*$", r"^(?:\d\. )?\*\*[\w .]+\*\*"
    parts = re.split(f"({code}|{lead_in})", "\n".join(lines), flags=re.MULTILINE)
    parts[::2] = [re.sub(r"[*<]", r"\\\g<0>", part) for part in parts[::2]]
    return "".join(parts)
