"""Tiny models of `diffusers`: the class, settings and inputs. A tuple is the shape of a normal draw."""

import numpy as np

_ATTENDED = {"encoder_hidden_states": (2, 5, 16), "timestep": np.array([3, 40])}
_HEADS = {"attention_head_dim": 8, "num_attention_heads": 2, "num_layers": 1}
_BLOCKS = {"block_out_channels": [8, 16], "norm_num_groups": 4, "layers_per_block": 1}

MODELS = {
    "unet": (
        "UNet2DConditionModel",
        _BLOCKS
        | {
            "down_block_types": ["CrossAttnDownBlock2D", "DownBlock2D"],
            "up_block_types": ["UpBlock2D", "CrossAttnUpBlock2D"],
            "cross_attention_dim": 16,
            "attention_head_dim": 2,
            "sample_size": 8,
        },
        _ATTENDED | {"sample": (2, 4, 8, 8)},
    ),
    "unet2d": (
        "UNet2DModel",
        _BLOCKS
        | {
            "down_block_types": ["DownBlock2D", "AttnDownBlock2D"],
            "up_block_types": ["AttnUpBlock2D", "UpBlock2D"],
            "sample_size": 8,
        },
        {"sample": (2, 3, 8, 8), "timestep": np.array([3, 40])},
    ),
    "vae": (
        "AutoencoderKL",
        _BLOCKS
        | {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2},
        {"sample": (2, 3, 16, 16)},
    ),
    "dit": (
        "DiTTransformer2DModel",
        _HEADS | {"sample_size": 8, "num_embeds_ada_norm": 50},
        {"hidden_states": (2, 4, 8, 8), "timestep": np.array([3, 40]), "class_labels": np.array([1, 7])},
    ),
    "flux": (
        "FluxTransformer2DModel",
        _HEADS
        | {
            "in_channels": 4,
            "num_single_layers": 1,
            "joint_attention_dim": 16,
            "pooled_projection_dim": 8,
            "axes_dims_rope": [2, 2, 4],
            "guidance_embeds": True,
        },
        {
            "hidden_states": (2, 6, 4),
            "encoder_hidden_states": (2, 5, 16),
            "pooled_projections": (2, 8),
            "timestep": np.float32([0.125, 0.5]),
            "guidance": np.float32([0.25, 0.25]),
            "img_ids": np.float32([[0, row, column] for row in range(2) for column in range(3)]),
            "txt_ids": np.zeros((5, 3), np.float32),
        },
    ),
    "sd3": (
        "SD3Transformer2DModel",
        _HEADS
        | {
            "num_layers": 2,
            "sample_size": 8,
            "in_channels": 4,
            "out_channels": 4,
            "joint_attention_dim": 16,
            "caption_projection_dim": 16,
            "pooled_projection_dim": 8,
            "pos_embed_max_size": 8,
            "dual_attention_layers": [0],
            "qk_norm": "rms_norm",
        },
        _ATTENDED | {"hidden_states": (2, 4, 8, 8), "pooled_projections": (2, 8)},
    ),
    "wan": (
        "WanTransformer3DModel",
        _HEADS
        | {
            "attention_head_dim": 12,
            "in_channels": 4,
            "out_channels": 4,
            "text_dim": 16,
            "freq_dim": 16,
            "ffn_dim": 32,
            "rope_max_seq_len": 16,
        },
        _ATTENDED | {"hidden_states": (2, 4, 2, 4, 4)},
    ),
    "wan_vae": (
        "AutoencoderKLWan",
        {"base_dim": 4, "z_dim": 4, "dim_mult": [1, 1, 1, 1], "num_res_blocks": 1},
        {"sample": (1, 3, 5, 16, 16)},
    ),
}


def inputs_of(name):
    draw = np.random.default_rng(0)
    return {
        key: draw.standard_normal(value, np.float32) if isinstance(value, tuple) else value
        for key, value in MODELS[name][2].items()
    }
