"""MindIR's protobuf messages. Fields that are not listed survive a read and a write unchanged."""

from functools import cache
from typing import Any

from zoospore._formats import protobuf

_MESSAGES = {
    "ModelProto": {
        1: "string ir_version",
        2: "string producer_name",
        3: "string producer_version",
        4: "string domain",
        5: "string model_version",
        6: "string doc_string",
        7: "GraphProto graph",
        8: "*GraphProto functions",
        10: "bool little_endian",
        12: "*PrimitiveProto primitives",
        13: "int64 mind_ir_version",
        14: "*UserInfoEntry user_info",
    },
    "GraphProto": {
        1: "*NodeProto node",
        2: "string name",
        3: "*TensorProto parameter",
        4: "string doc_string",
        5: "*ValueInfoProto input",
        6: "*ValueInfoProto output",
        8: "*AttributeProto attribute",
    },
    "NodeProto": {
        1: "*string input",
        2: "*string output",
        3: "string name",
        4: "string op_type",
        5: "*AttributeProto attribute",
        6: "string doc_string",
        7: "string domain",
    },
    "PrimitiveProto": {
        1: "string name",
        2: "string op_type",
        3: "*AttributeProto attribute",
        4: "string instance_name",
        5: "int32 prim_type",
    },
    "AttributeProto": {
        1: "string name",
        2: "float f",
        3: "int64 i",
        4: "double d",
        5: "bytes s",
        8: "*float floats",
        9: "*double doubles",
        10: "*int64 ints",
        11: "*bytes strings",
        12: "*TensorProto tensors",
        15: "string ref_attr_name",
        16: "int32 type",
        17: "*AttributeProto values",
    },
    "ValueInfoProto": {1: "string name", 2: "*TensorProto tensor", 4: "string denotation"},
    "TensorProto": {
        1: "*int64 dims",
        2: "int32 data_type",
        7: "string name",
        9: "bytes raw_data",
        12: "ExternalDataProto external_data",
        13: "string ref_key",
        16: "int32 compression_type",
    },
    "ExternalDataProto": {1: "string location", 2: "int64 offset", 3: "int64 length"},
    "UserInfoEntry": {1: "string key", 2: "string value"},
}


@cache
def model_class() -> Any:
    return protobuf.message_class("mind_ir", _MESSAGES, "ModelProto", map_entries=["UserInfoEntry"])
