"""Protobuf message classes from tables, so that no generated code is kept."""

from collections.abc import Collection, Mapping
from typing import Any


def message_class(
    package: str, messages: Mapping[str, Mapping[int, str]], wanted: str, map_entries: Collection[str] = ()
) -> Any:
    """One of `messages`, in a pool of its own, so that it clashes with no other definition in the process.

    Each message has its fields by number, as "type name". A star marks a repeated field.
    """
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto2")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, declaration in fields.items():
            kind, field_name = declaration.removeprefix("*").split()
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if declaration.startswith("*") else field.LABEL_OPTIONAL
            if kind in messages:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{package}.{kind}"
            else:
                field.type = field.Type.Value(f"TYPE_{kind.upper()}")
        message.options.map_entry = name in map_entries
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{package}.{wanted}"))
