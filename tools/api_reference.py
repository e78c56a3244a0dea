"""A hook for MkDocs that makes the API's pages from the package's signatures and docstrings."""

import html
import inspect
import itertools
import re
import textwrap
from importlib import import_module

from mkdocs.structure.files import File

#: The public modules. An object that several of them export is described in the first.
MODULES = """
    nn ops train amp dataset dataset.vision dataset.transforms dataset.text dataset.audio
    dataset.config dataset.dataloader mindrecord mint mint.nn mint.nn.functional mint.optim mint.linalg
    mint.special mint.distributed numpy scipy.linalg scipy.optimize common.initializer experimental.optim
    experimental.optim.lr_scheduler communication communication.comm_func parallel parallel.auto_parallel
    parallel.nn boost rewrite profiler runtime hal onnx tools utils
""".split()  # noqa: SIM905
_SECTION = re.compile(r"(Args|Keyword Args|Inputs|Outputs|Returns|Yields|Raises|Shapes?|Notes?|Examples?):$")
_INDEX = """# API

Under `zoospore run`, each of these modules is also `mindspore`'s of that name. The examples assume:

```python
import numpy as np
import zoospore as ms
from zoospore import Tensor, mint, nn, ops
```

| Module | Names |
|---|---|"""
#: The HTML under each heading of each page. It goes in after Markdown has run, which would take long over it.
_entries = {}


def _inline(text):
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text, quote=False))


def _code(text):
    return f'<pre><code class="language-python">{html.escape(textwrap.dedent(text))}</code></pre>'


def _paragraph(text):
    first, _, rest = text.partition("\n")
    if title := _SECTION.match(first):
        rest, heading = textwrap.dedent(rest), f"<p><strong>{title[1]}</strong></p>"
        if not re.match(r"[*\w, ]+( \(.*\))?: ", rest):
            return heading + _paragraph(rest)
        items = (re.sub(r"^([*\w, ]+):", r"`\1`:", item) for item in re.split(r"\n(?=\S)", rest))
        return f"{heading}<ul>{''.join(f'<li>{_inline(item)}</li>' for item in items)}</ul>"
    return _code(text) if text.startswith((">>>", "    ")) else f"<p>{_inline(text)}</p>"


class _Written(str):
    """A default value as a program would write it."""

    __repr__ = str.__str__


def _signature(thing):
    """Without annotations, most of which name private aliases."""
    try:
        parameters = [*inspect.signature(thing).parameters.values()]
    except (TypeError, ValueError):
        return ""
    for at, each in enumerate(parameters):
        default = each.default
        if default is not each.empty and (" at 0x" in repr(default) or inspect.isclass(default)):
            default = _Written(getattr(default, "__name__", "..."))
        parameters[at] = each.replace(annotation=each.empty, default=default)
    return str(inspect.Signature([each for each in parameters if each.name != "self"]))


def _described(name, thing):
    call = html.escape(name + _signature(thing))
    line = f'<pre class="signature"><code class="nohighlight">{call}</code></pre>'
    is_documented = inspect.isroutine(thing) or inspect.isclass(thing) or isinstance(thing, property)
    # A class without a docstring is not described by its base's.
    text = inspect.cleandoc(thing.__doc__ or "") if is_documented else ""
    return line + "".join(map(_paragraph, re.split(r"\n\s*\n", text) if text else ()))


def _members(kind, public):
    """Its methods and properties, without those that it has from a public class."""
    ours = (base for base in kind.__mro__[1:] if base.__module__.startswith("zoospore"))
    inherited = {name for base in ours if id(base) in public for name in dir(base)}
    for name in dir(kind):
        owner = next((base for base in kind.__mro__ if name in vars(base)), object)
        if name[0] != "_" and name not in inherited and owner.__module__.startswith("zoospore"):
            member = getattr(kind, name, None)
            if inspect.isroutine(member) or isinstance(member, property):
                yield name, member


def _exports():
    """Each page's title with its objects by name."""
    for title in [*(f"zoospore.{name}" for name in MODULES), "zoospore"]:
        module = import_module(title)
        things = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        yield title, {name: thing for name, thing in things.items() if not inspect.ismodule(thing)}


def _pages():
    """Each page's title, with the HTML for each name."""
    exports = dict(_exports())
    public = {id(thing) for things in exports.values() for thing in things.values()}
    tensor = exports["zoospore"]["Tensor"]
    homes = {}
    for title, things in exports.items():
        entries = {}
        for name, thing in things.items():
            home = homes.setdefault(id(thing), (title, name)) if callable(thing) else (title, name)
            if home != (title, name):
                entries[name] = '<p>The same as <a href="{0}.html#{1}"><code>{0}.{1}</code></a>.</p>'.format(
                    *home
                )
                continue
            entries[name] = _described(f"{title}.{name}", thing)
            if thing is tensor:
                entries[name] += '<p>See its <a href="zoospore.Tensor.html">methods and properties</a>.</p>'
            elif inspect.isclass(thing):
                members = (_described(f"{name}.{key}", member) for key, member in _members(thing, public))
                entries[name] += f'<div class="members">{"".join(members)}</div>'
        yield title, entries
    yield (
        "zoospore.Tensor",
        {key: _described(f"Tensor.{key}", member) for key, member in _members(tensor, ())},
    )


def on_files(files, config):
    index = [_INDEX]
    for title, entries in sorted(_pages()):
        path = f"reference/api/{title}.md"
        _entries[path] = entries
        index.append(f"| [`{title}`]({title}.md) | {len(entries)} |")
        headings = (f"## {name.replace('_', chr(92) + '_')}" for name in entries)
        files.append(File.generated(config, path, content="\n\n".join([f"# {title}", *headings])))
    files.append(File.generated(config, "reference/api/index.md", content="\n".join(index)))
    return files


def on_page_content(content, page, **_):
    if (entries := _entries.get(page.file.src_uri)) is None:
        return content
    # Markdown's own anchors have no capitals, and so would not tell `Add` from `add`.
    for item, name in zip(
        itertools.chain.from_iterable(top.children for top in page.toc), entries, strict=True
    ):
        item.id = name
    sections = (f'<h2 id="{name}">{name}</h2>{text}' for name, text in entries.items())
    return content.partition("<h2")[0] + "\n".join(sections)
