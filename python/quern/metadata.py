"""What a session says of its model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NodeArg:
    """An input or output. An extent that may vary is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_description: str = ""
