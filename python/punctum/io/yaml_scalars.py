"""The plain values in Picasso's YAML files."""

from collections.abc import Iterator
from pathlib import Path

from punctum.errors import InputError
from punctum.io.sizes import read_description

MOST_YAML_BYTES = 2**25  # lower than for other descriptions, since YAML is slow to parse


def yaml_scalars(path: Path) -> Iterator[dict[str, str]]:
    """Each document's plain values, as text. Nothing is built from them, so Picasso's Python tags do no harm."""
    import yaml

    try:
        for document in yaml.compose_all(read_description(path, MOST_YAML_BYTES), yaml.SafeLoader):
            pairs = document.value if isinstance(document, yaml.MappingNode) else []
            # A byte order typed as > without quotes is, to YAML, an empty text in the style of that name.
            yield {key.value: node.value or node.style or "" for key, node in pairs if key.id == node.id == "scalar"}
    except yaml.YAMLError as error:
        raise InputError(f"{path.name} is not valid YAML: {error}") from None
