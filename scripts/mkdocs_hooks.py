"""Make a site of the repository's pages: `mkdocs build`, or `mkdocs serve`."""

import html
import importlib
import pkgutil
import posixpath
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File, Files
from pymdownx.slugs import slugify

import hepfit
from hepfit import results
from hepfit.results.base import Record

ROOT = Path(__file__).resolve().parents[1]
PAGES = ["README.md", "workspaces/README.md", "CHANGELOG.md"]
ENTRY = re.compile(r"^\| \[(.+?)\]\((.+?)\)", re.MULTILINE)
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_config(config):
    # Anchors are spelt as on GitHub, so that the same links work in both places.
    config.mdx_configs["toc"]["slugify"] = slugify(case="lower")


def on_files(files, config):
    """Keep the repository's layout, in which the README is the home page and its links hold."""
    own = [file for file in files if file.src_dir == config.docs_dir]
    paths = [*PAGES, "LICENSE", *(f"docs/{file.src_uri}" for file in own)]
    references = {
        "docs/reference/functions.md": public_names(),
        "docs/reference/results.md": result_types(),
    }
    sections = contents()
    sections["Reference"] += references
    config.nav = [
        {"Home": "README.md"},
        {"Contents": "docs/README.md"},
        *({title: pages} for title, pages in sections.items()),
    ]
    return Files(
        [
            *(file for file in files if file not in own),
            *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths),
            *(generated(config, path, text) for path, text in references.items()),
        ]
    )


def generated(config, path, text):
    file = File(path, None, config.site_dir, config.use_directory_urls)
    file.content_string = text
    return file


def contents():
    """The pages of each section, as the tables of docs/README.md name and order them."""
    text = (ROOT / "docs" / "README.md").read_text(encoding="utf-8")
    return {
        section.partition("\n")[0]: [
            {title: posixpath.normpath(f"docs/{path}")} for title, path in ENTRY.findall(section)
        ]
        for section in text.split("\n## ")[1:]
    }


def public_names():
    names = sorted(set(hepfit.__all__) - {"__version__"}, key=str.lower)
    items = [getattr(hepfit, name) for name in names]
    # The result types have a page of their own.
    others = [item for item in items if not (isinstance(item, type) and issubclass(item, Record))]
    return reference("Functions and classes", others)


def result_types():
    modules = [
        importlib.import_module(f"{results.__name__}.{module.name}")
        for module in pkgutil.iter_modules(results.__path__)
    ]
    types = {item for module in modules for item in vars(module).values() if isinstance(item, type)}
    records = [item for item in types if issubclass(item, Record) and item.__name__[0] != "_"]
    return reference("Result types", sorted(records, key=lambda item: item.__name__))


def reference(title, items):
    entries = (f"::: {item.__module__}.{item.__qualname__}" for item in items)
    return "\n\n".join([f"# {title}", *entries])


def on_page_content(text, **_):
    """Turn formulas into MathML, which needs no script from another site."""

    def mathml(match):
        return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")

    return FORMULA.sub(mathml, text)
