"""Operators that convert, ask and bind."""

import numpy as np
from operators.record import Op, real, unary, whole

TESTED_ELSEWHERE = """
    ops.Primitive ops.PrimitiveWithCheck ops.PrimitiveWithInfer ops.prim_attr_register ops.prim_arg_register
    ops.add_flags ops.constexpr ops.grad ops.value_and_grad ops.vjp ops.jvp ops.vmap ops.jacfwd ops.jacrev
    ops.get_grad ops.GradOperation ops.InsertGradientOf ops.HookBackward ops.MultitypeFuncGraph ops.Map
    ops.HyperMap ops.WhileLoop ops.ForiLoop ops.Scan ops.print_ ops.Print ops.stop_gradient_
    Tensor.asnumpy Tensor.numpy Tensor.from_numpy Tensor.register_hook Tensor.to_dlpack Tensor.from_dlpack
    Tensor.data_ptr Tensor.storage Tensor.untyped_storage Tensor.storage_offset Tensor.pin_memory
    Tensor.data_sync Tensor.param_info
    Tensor.hooks Tensor.get_bytes Tensor.convert_bytes_to_tensor
    Tensor.is_pinned Tensor.set_const_arg Tensor.const_arg Tensor.init Tensor.has_init Tensor.stride
    Tensor.strides Tensor.is_contiguous Tensor.device Tensor.bfloat16 Tensor.set_dtype Tensor.flush_from_cache
    Tensor.delete_ Tensor.is_meta Tensor.is_shared Tensor.set_ Tensor.to_
"""

ALL_KNOWN = "In eager mode it calls every shape known, even that of a placeholder."


def question(names, answer, call=lambda op, x: op(x), differs=""):
    return Op(names, lambda x: answer, (real(2, 3),), call, differs=differs, traits="no_gradient no_vmap")


def conversion(names, dtype, call=lambda op, x: op(x)):
    numbers = whole(2, 3).astype(np.float32)
    return Op(names, lambda x: x.astype(dtype), (numbers,), call, dtype, "no_gradient")


RECORDS = [
    question("Tensor.shape", (2, 3)),
    question("Tensor.ndim Tensor.dim Tensor.ndimension", 2),
    question("Tensor.size Tensor.numel Tensor.nelement", 6),
    question("Tensor.itemsize", 4),
    question("Tensor.nbytes", 24),
    question("Tensor.is_floating_point Tensor.is_signed ops.is_floating_point ops.is_tensor", True),
    question("Tensor.is_complex ops.is_complex", False),
    question("Tensor.dtype Tensor.type ops.dtype", "Float32", lambda op, x: str(op(x))),
    question("ops.typeof", "Tensor[Float32]", lambda op, x: str(op(x))),
    question("ops.isconstant", True, lambda op, x: op(x.shape)),
    question("ops.tuple_len", 2, lambda op, x: op(x.shape)),
    question("ops.shape_mul", 6, lambda op, x: op(x.shape)),
    question("ops.make_tuple ops.make_list", (2, 3), lambda op, x: op(*x.shape)),
    question("ops.make_range", (0, 1, 2), lambda op, x: op(x.shape[1])),
    question(
        "ops.is_sequence_value_unknown", (False, True), lambda op, x: (op(x.shape), op((2, -1))), ALL_KNOWN
    ),
    question(
        "ops.is_sequence_shape_unknown", (False, True), lambda op, x: (op(x.shape), op((-2,))), ALL_KNOWN
    ),
    Op("Tensor.item", lambda x: x[0], (whole(1),), traits="no_vmap"),
    Op("Tensor.tolist", lambda x: x.tolist(), (whole(2, 2),), traits="sized_by_values breaks"),
    Op("ops.TensorToTuple", lambda x: x.tolist(), (whole(3),), traits="no_vmap"),
    Op(
        "ops.scalar_cast ops.ScalarCast",
        lambda x: 2,
        (whole(1),),
        lambda op, x: op(2.7, x.dtype),
        traits="no_vmap",
    ),
    conversion("Tensor.float", np.float32),
    conversion("Tensor.half", np.float16),
    conversion("Tensor.double", np.float64),
    conversion("Tensor.byte", np.uint8),
    conversion("Tensor.short", np.int16),
    conversion("Tensor.int", np.int32),
    conversion("Tensor.long", np.int64),
    conversion("Tensor.bool", np.bool_),
    conversion("Tensor.astype Tensor.to Tensor.type", np.int64, lambda op, x: op(x, x.long().dtype)),
    conversion("Tensor.type_as ops.type_as Tensor.to", np.int64, lambda op, x: op(x, x.long())),
    conversion("ops.mixed_precision_cast", np.float16, lambda op, x: op(x.half().dtype, (x,))[0]),
    unary("Tensor.value Tensor.init_data", lambda x: x),
    unary("Tensor.data", lambda x: x, traits="no_gradient"),
    unary(
        "Tensor.move_to ops.move_to ops.MoveTo",
        lambda x: x,
        call=lambda op, x: op(x, "CPU"),
        traits="to_the_cpu",
    ),
    unary("ops.depend ops.Depend ops.UpdateState", lambda x: x, call=lambda op, x: op(x, x)),
    unary("ops.partial ops.Partial", lambda x: x - 1, call=lambda op, x: op(lambda a, b: a - b, x)(1)),
    unary("ops.Reusing", lambda x: -x, call=lambda op, x: op(lambda a: -a)(x)),
    Op(
        "Tensor.assign_value",
        lambda x, y: y,
        (real(2), real(3)),
        lambda op, x, y: op(x * 1, y),
    ),
]
