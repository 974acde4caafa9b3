"""Checks that every #include points down the layers. Run it from the top of the tree."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = ("common/include/", "client/include/")
COMMON = ("common/include/", "common/base/", "common/net/", "common/wire/")
CORE = (*COMMON, "client/include/", "client/core/")
CLIENT = (*CORE, "client/producer/", "client/consumer/", "client/admin/", "client/format/")
COMMAND = (*PUBLIC, "common/base/", "client/format/", "tools/cli/")

# A file belongs to the longest prefix that it has. It may include its own layer and those listed.
LAYERS: dict[str, tuple[str, ...]] = {
    "common/include/": (),
    "common/base/": ("common/include/",),
    "common/wire/": ("common/include/", "common/base/"),
    "common/net/": COMMON,
    "storage/": COMMON,
    "broker/": (*COMMON, "storage/"),
    "client/include/": PUBLIC,
    "client/core/": CORE,
    "client/producer/": CORE,
    "client/consumer/": CORE,
    "client/admin/": CORE,
    "client/format/": CORE,
    "client/": CLIENT,
    "client/stream/": CLIENT,
    "client/examples/": PUBLIC,
    "tools/gateway/": (*CLIENT, "client/"),
    "tools/mirror/": CLIENT,
    "tools/cli/": COMMAND,
    "tools/cli/serve": (*COMMAND, *CORE, "storage/", "broker/", "tools/gateway/"),
    "tools/cli/cluster_recover": (*COMMAND, "broker/"),
    "tools/cli/mirror": (*COMMAND, "client/core/", "tools/mirror/"),
    "tools/cli/log": (*COMMAND, *COMMON, "storage/", "broker/"),
}

INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<(leat/[^>]+)>)')


def layer_of(path: str) -> str | None:
    return max((prefix for prefix in LAYERS if path.startswith(prefix)), key=len, default=None)


def resolve(source: Path, name: str) -> str | None:
    """The file that the compiler would find, as a path from the top."""
    for folder in (source.parent, Path(), *map(Path, PUBLIC)):
        if (folder / name).is_file():
            return (folder / name).resolve().relative_to(Path.cwd()).as_posix()
    return None


def problems(source: Path) -> Iterator[str]:
    layer = layer_of(source.as_posix())
    if layer is None:
        yield f"{source}: is in no layer; add its folder to tools/layers.py"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            name = match[1] or match[2]
            target = resolve(source, name)
            if target is None:
                yield f"{source}:{number}: {name} is not in the tree; others' headers go in <>"
            elif layer_of(target) not in (layer, *LAYERS[layer]):
                yield f"{source}:{number}: {layer} may not include {target}"


def main() -> int:
    tops = sorted({prefix.split("/")[0] for prefix in LAYERS})
    sources = [
        path
        for top in tops
        for path in sorted(Path(top).rglob("*"))
        if path.suffix in (".c", ".h", ".def")
    ]
    found = [problem for source in sources for problem in problems(source)]
    print(*found, f"{len(sources)} files, {len(found)} includes out of place", sep="\n")
    return 1 if found or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
