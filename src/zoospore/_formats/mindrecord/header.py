"""The header of a MindRecord file, which is stored as JSON."""

from typing import TypedDict

from zoospore._formats.mindrecord.fields import Fields


class RowGroup(TypedDict):
    id: int
    offset: int


class Page(TypedDict):
    page_id: int
    #: "RAW_DATA" or "BLOB_DATA", and the page's number among those of its type.
    page_type: str
    page_type_id: int
    #: The bytes that are in use.
    page_size: int
    shard_id: int
    start_row_id: int
    end_row_id: int
    row_group_ids: list[RowGroup]


class Schema(TypedDict):
    blob_fields: list[str]
    desc: str | None
    schema: Fields


class IndexField(TypedDict):
    index_field: str
    schema_id: int


class Header(TypedDict):
    version: str
    header_size: int
    page_size: int
    compression_size: int
    statistics: object
    schema: list[Schema]
    index_fields: list[IndexField] | None
    shard_addresses: list[str]
    shard_id: int
    #: MindSpore writes null for an empty list.
    page: list[Page]
