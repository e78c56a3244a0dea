"""Hugging Face's libraries at tiny sizes: FOLDER {torch,eager} JOB...

The stage "torch" writes the models into the folder; any other has MindNLP put its `torch` in PyTorch's place.
"""

# ruff: noqa: E402
import sys
from pathlib import Path

FOLDER, STAGE = Path(sys.argv[1]), sys.argv[2]
if STAGE != "torch":
    # It imports all of diffusers, which with ONNX Runtime lists a pipeline that it does not have.
    sys.modules["onnxruntime"] = None
    import mindnlp  # noqa: F401

import numpy as np
import peft
import tokenizers
import torch
import transformers
from jobs import main
from transformers import AutoModel, AutoModelForCausalLM

WORDS = ["<pad>", "<unk>", *["a", "bird", "cat", "dog", "fish", "runs", "sings", "sleeps", "swims", "the"]]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": len(WORDS)}
SIZES |= {"initializer_range": 0.2, "pad_token_id": 0, "bos_token_id": None, "eos_token_id": None}
IDS = [[11, 4, 9, 2, 5, 7], [2, 3, 8, 11, 6, 10]]
PADDED, MASK = [IDS[0], [0, 0, 8, 11, 6, 10]], [[1] * 6, [0, 0, 1, 1, 1, 1]]
SCRATCH = FOLDER / STAGE


def make_models():
    torch.manual_seed(0)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", model_input_names=["input_ids", "attention_mask"]
    )
    dropouts = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    models = {
        "bert": transformers.BertForSequenceClassification(
            transformers.BertConfig(intermediate_size=48, **dropouts, **SIZES)
        ),
        "gpt2": transformers.GPT2LMHeadModel(
            transformers.GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, **SIZES)
        ),
        "llama": transformers.LlamaForCausalLM(
            transformers.LlamaConfig(intermediate_size=48, num_key_value_heads=2, **SIZES)
        ),
    }
    for name, model in models.items():
        model.save_pretrained(FOLDER / name)
        tokenizer.save_pretrained(FOLDER / name)
    lora = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    peft.get_peft_model(models["llama"], lora).save_pretrained(FOLDER / "adapter")


def load(name):
    kind = transformers.AutoModelForSequenceClassification if name == "bert" else AutoModelForCausalLM
    return kind.from_pretrained(FOLDER / name)


def logits(model):
    with torch.no_grad():
        return model.eval()(torch.tensor(IDS)).logits.numpy()


def forward(name):
    mask = torch.tensor(MASK)
    states = AutoModel.from_pretrained(FOLDER / name)(torch.tensor(PADDED), attention_mask=mask)[0]
    return (states * mask.unsqueeze(-1)).detach().numpy()


def generate(name, **options):
    prompts = {"input_ids": torch.tensor(PADDED), "attention_mask": torch.tensor(MASK)}
    return load(name).generate(**prompts, max_new_tokens=6, **options).numpy()


class Momentum(torch.optim.Optimizer):
    """MindNLP's own optimizers need operators that it has not written for the CPU."""

    def __init__(self, model):
        super().__init__([weight for weight in model.parameters() if weight.requires_grad], {"lr": 0.05})

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                weight.add_(velocity.mul_(0.9).add_(weight.grad), alpha=-group["lr"])


def steps(model):
    """The losses of four steps, and then the logits."""
    if model.config.model_type == "gpt2":
        # MindNLP's `to("cpu")` goes through NumPy, so this table has no gradient, on MindSpore too.
        model.transformer.wpe.weight.requires_grad = False
    optimizer, ids, losses = Momentum(model), torch.tensor(IDS), []
    labels = torch.tensor([0, 1]) if model.config.model_type == "bert" else ids

    def objective():
        return model.train()(ids, labels=labels).loss

    for _ in range(4):
        model.zero_grad()
        if STAGE != "torch":
            loss = torch.autograd.value_and_grad(objective, optimizer.param_groups[0]["params"])()
        else:
            (loss := objective()).backward()
        optimizer.step()
        losses.append(loss.item())
    return np.append(losses, logits(model))


def trainer(model):
    """Each batch is the whole data set, so that the order does not matter. It saves a checkpoint."""
    settings = transformers.TrainingArguments(
        SCRATCH / "trainer",
        max_steps=4,
        max_grad_norm=0,
        logging_steps=1,
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )
    rows = [{"input_ids": ids, "labels": ids} for ids in IDS]
    run = transformers.Trainer(model, settings, train_dataset=rows, optimizers=(Momentum(model), None))
    run.train()
    return np.append([entry["loss"] for entry in run.state.log_history[:4]], logits(model))


def with_adapter(folder=FOLDER / "adapter"):
    return peft.PeftModel.from_pretrained(load("llama"), folder, is_trainable=True)


def merged():
    steps(model := with_adapter())
    model.save_pretrained(SCRATCH / "adapter")
    return logits(with_adapter(SCRATCH / "adapter").merge_and_unload())


def new_adapter():
    """Its first factor is random and its second zero, so it starts as the model and then learns."""
    model = peft.get_peft_model(load("llama"), peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"]))
    losses = steps(model)[:4]
    return np.array([losses[0], losses[3] < losses[0], model.get_nb_trainable_parameters()[0]])


def saved(name, **options):
    load(name).save_pretrained(SCRATCH / name, **options)
    return logits(AutoModelForCausalLM.from_pretrained(SCRATCH / name))


def classified():
    pipe = transformers.pipeline("text-classification", str(FOLDER / "bert"), top_k=None)
    return np.array([[each["score"] for each in row] for row in pipe(["the cat sleeps", "a bird sings"])])


def continued():
    pipe = transformers.pipeline("text-generation", str(FOLDER / "gpt2"))
    text = pipe("the dog", max_new_tokens=5, do_sample=False)[0]["generated_text"]
    return np.array([WORDS.index(word) for word in text.split()])


JOBS = {
    **{f"forward-{name}": lambda name=name: forward(name) for name in ("bert", "gpt2", "llama")},
    **{f"steps-{name}": lambda name=name: steps(load(name)) for name in ("bert", "gpt2", "llama")},
    "generate-gpt2": lambda: generate("gpt2"),
    "generate-llama": lambda: generate("llama"),
    "generate-beams": lambda: generate("llama", num_beams=2),
    "generate-sampled": lambda: generate("llama", do_sample=True, top_k=1),
    "trainer": lambda: trainer(load("llama")),
    "lora-trainer": lambda: trainer(with_adapter()),
    "lora-merged": merged,
    "lora-new": new_adapter,
    "saved-safetensors": lambda: saved("gpt2"),
    "saved-pickle": lambda: saved("llama", safe_serialization=False),
    "pipeline-classification": classified,
    "pipeline-generation": continued,
}


def run(folder, job):
    return {"result": JOBS[job]()}


if __name__ == "__main__":
    if STAGE == "torch":
        make_models()
    main(run, run)
