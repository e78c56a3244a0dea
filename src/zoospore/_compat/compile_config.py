"""The switches of MindSpore's compiler, which programs set as attributes.

One changes results, and is a setting of the context here. The others tune passes that zoospore does not have.
"""

from zoospore._core import context

_TUNING = """
    AMP_ENABLE_ALL_FG AUTO_PASSES_OPTIMIZE_PATH BOOST_PARSE CHECK_BPROP CHECK_INVALID_VIEW_INPLACE_DOUT_LEVEL
    CHECK_PASS_NODE_SCOPE COMBINE_LIKE_GRAPHS COMPILE_DEBUG_MODE COMPILE_PRINT COMPILE_PROFILE
    COMPILE_PROFILE_FINISH_ACTION DDE_ONLY_MARK DEBUG_LEVEL DUMP_IR_CONFIG DUMP_IR_DDE_DETAIL DUMP_IR_META_DSL
    DUMP_VALIDATE_BEFORE_RESET_ID ENABLE_DDE ENABLE_ELIMINATE_UNUSED_PARAMS ENABLE_FIX_CODE_LINE
    ENABLE_RECOMPUTE_BEFORE_INLINE ENABLE_VIEW_INPLACE_GRAD_SCHEME_CHOOSE FALLBACK_FORCE_ANY
    FALLBACK_SUPPORT_LIST_DICT_INPLACE FOR_HALF_UNROLL GRAD_JIT_FILTER GREED_PARSE IF_PARALLEL_CALL
    NOT_WAIT_BRANCH_EVAL PIJIT_SUBGRAPH_BREAK_OPTIMIZE PRE_LIFT
    PUT_ALL_CNODE_INTO_ORDER_LIST RECORD_MEMORY RECURSIVE_EVAL SINGLE_EVAL STRICT_CHECK_PARENT_CONTEXT
    TRACE_LABEL_WITH_UNIQUE_ID TRAVERSE_SUBSTITUTIONS_MODE
"""


class CompileConfig:
    def __init__(self) -> None:
        vars(self).update(dict.fromkeys(_TUNING.split(), ""), JIT_ENABLE_AUGASSIGN_INPLACE="0")

    @property
    def GRAD_FOR_SCALAR(self) -> object:
        """1 if Python numbers have gradients."""
        return 1 if context.get_context("grad_for_scalar") else ""

    @GRAD_FOR_SCALAR.setter
    def GRAD_FOR_SCALAR(self, value: object) -> None:
        context.set_context(grad_for_scalar=value in (1, "1"))


compile_config = CompileConfig()
