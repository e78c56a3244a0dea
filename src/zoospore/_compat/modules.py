"""MindSpore's modules below its public ones. Each offers the names of the package above it."""

#: A package comes before those inside it.
# fmt: off
SUBMODULES = {
    "boost": """
        adasum base boost boost_cell_wrapper dim_reduce grad_accumulation grad_freeze group_loss_scale_manager
        less_batch_normalization
    """,
    "common": """
        dynamic_shape generator jit_config lazy_inline mutable no_inline parameter recompute seed
        sparse_tensor symbol tensor
    """,
    "common.dynamic_shape": "enable_dynamic",
    "communication": "management",
    "dataset": "callback engine samplers",
    "dataset.audio": "transforms utils",
    "dataset.callback": "ds_callback",
    "dataset.debug": "debug_hook pre_defined_hook",
    "dataset.engine": """
        cache_client datasets datasets_audio datasets_standard_format datasets_text datasets_user_defined
        datasets_vision iterators samplers serializer_deserializer
    """,
    "dataset.text": "transforms utils",
    "dataset.transforms": "c_transforms py_transforms transforms",
    "dataset.utils": "browse_dataset line_reader",
    "dataset.vision": "transforms utils",
    "device_context.ascend": "device",
    "device_context.cpu": "device",
    "device_context.gpu": "device",
    "experimental": "map_parameter",
    "experimental.optim": "adadelta adagrad adam adamax adamw asgd nadam optimizer radam rmsprop rprop sgd",
    "hal": "device event memory stream",
    "mindrecord": "config filereader filewriter mindpage tools",
    "mindrecord.tools": "cifar100_to_mr cifar10_to_mr csv_to_mr imagenet_to_mr mnist_to_mr tfrecord_to_mr",
    "mint.distributed": "distributed",
    "mint.nn": "layer",
    "mint.nn.layer": "activation basic conv normalization padding pooling",
    "mint.optim": "adam adamw sgd",
    "nn": "cell dynamic_lr grad layer learning_rate_schedule loss metrics optim sparse utils wrap",
    "nn.grad": "cell_grad",
    "nn.layer": """
        activation basic channel_shuffle combined container conv dense embedding image math normalization
        padding pooling rnn_cells rnns thor_layer timedistributed transformer
    """,
    "nn.loss": "loss",
    "nn.metrics": "metric",
    "nn.optim": """
        ada_grad adadelta adafactor adam adamax adasum asgd ftrl lamb lars lazyadam momentum optimizer
        proximal_ada_grad rmsprop rprop sgd tft_wrapper thor
    """,
    "nn.probability.bijector": "bijector exp gumbel_cdf invert power_transform scalar_affine softplus",
    "nn.probability.bnn_layers": "bnn_cell_wrapper conv_variational dense_variational layer_distribution",
    "nn.probability.distribution": """
        bernoulli beta categorical cauchy distribution exponential gamma geometric gumbel half_normal
        laplace log_normal logistic normal poisson student_t transformed_distribution uniform
    """,
    "nn.sparse": "sparse",
    "nn.utils": "init",
    "nn.wrap": "cell_wrapper grad_reducer loss_scale",
    "numpy": "array_creations array_ops dtypes logic_ops math_ops",
    "onnx": "onnx_export",
    "ops": """
        auto_generate composite deprecated function functional op_info_register operations primitive
        vm_impl_registry
    """,
    "ops.auto_generate": "gen_ops_def gen_ops_prim pyboost_inner_prim",
    "ops.composite": "base math_ops multitype_ops",
    "ops.composite.multitype_ops": "add_impl ones_like_impl zeros_like_impl",
    "ops.function": """
        array_func clip_func comm_func debug_func fft_func grad image_func linalg_func math_func nn_func
        other_func parameter_func random_func reshard_func sparse_func sparse_unary_func spectral_func
        vmap_func
    """,
    "ops.function.grad": "grad_func",
    "ops.operations": """
        _inner_ops _ms_kernel _sequence_ops array_ops comm_ops control_ops custom_ops debug_ops image_ops
        inner_ops linalg_ops manually_defined math_ops nn_ops other_ops random_ops reshard_ops sparse_ops
        spectral_ops
    """,
    "ops.operations.manually_defined": "ops_def",
    "parallel": """
        algo_parameter_config checkpoint_convert checkpoint_transform function parameter_broadcast shard
        transform_safetensors
    """,
    "parallel.distributed": "distributed_data_parallel",
    "parallel.function": "reshard_func",
    "parallel.nn": "parallel_cell_wrapper parallel_grad_reducer",
    "profiler": "common dynamic_profiler envprofiler experimental_config mstx profiler profiling schedule",
    "profiler.common": "constant",
    "rewrite": "api",
    "rewrite.api": "node node_type pattern_engine scoped_value symbol_tree",
    "runtime": "device event executor memory stream",
    "safeguard": "rewrite_obfuscation",
    "scipy.optimize": "line_search linear_sum_assignment minimize",
    "tools": "data_dump sdc_detect stress_detect",
    "train": """
        callback data_sink dataset_helper loss_scale_manager metrics model serialization summary train_thor
    """,
    "train.callback": """
        _backup_and_restore _callback _checkpoint _early_stop _flops_collector _history _lambda_callback
        _landscape _loss_monitor _lr_scheduler_callback _on_request_exit _reduce_lr_on_plateau
        _summary_collector _time_monitor _train_fault_tolerance
    """,
    "train.metrics": """
        accuracy auc bleu_score confusion_matrix cosine_similarity dice error fbeta hausdorff_distance loss
        mean_surface_distance metric occlusion_sensitivity perplexity precision recall roc
        root_mean_square_surface_distance topk
    """,
    "train.summary": "summary_record",
    "train.train_thor": "convert_utils",
    "utils": "dlpack",
}
# fmt: on
