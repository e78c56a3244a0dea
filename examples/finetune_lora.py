"""Teaches a small language model three facts, with LoRA and MindONE's Trainer, and then asks it about them.

This is a plain MindSpore program. `make demo-lora` installs MindONE and runs it.
"""

import argparse
import contextlib
import io
import tempfile
import time

import mindspore as ms
import numpy as np
from mindone.peft import LoraConfig, get_peft_model
from mindone.transformers import AutoModelForCausalLM
from mindone.transformers.trainer import Trainer
from mindone.transformers.training_args import TrainingArguments
from transformers import AutoTokenizer

ANSWERS = {
    "What is zoospore?": "A Python package that runs MindSpore programs.",
    "What does zoospore compute with?": "PyTorch's kernels and its own compiler.",
    "How do I start zoospore?": "Type zoospore run and your script's name.",
}
IGNORED = -100


class Loss(ms.nn.Cell):
    """The Trainer takes only a model whose arguments are all positional."""

    def __init__(self, model):
        super().__init__(auto_prefix=False)
        self.model = model

    def construct(self, input_ids, labels):
        return self.model(input_ids=input_ids, labels=labels, return_dict=False)[:1]


def prompt_for(tokenizer, question):
    return tokenizer(f"Question: {question}\nAnswer:").input_ids


def examples(tokenizer):
    """Rows of one length, in which only the answers are learned. Padding comes last, so it needs no mask."""
    pairs = [
        (prompt_for(tokenizer, question), [*tokenizer(f" {answer}").input_ids, tokenizer.eos_token_id])
        for question, answer in ANSWERS.items()
    ]
    length = max(len(prompt + answer) for prompt, answer in pairs)
    for prompt, answer in pairs:
        spare = length - len(prompt + answer)
        yield {
            "input_ids": np.array(prompt + answer + [tokenizer.eos_token_id] * spare),
            "labels": np.array([IGNORED] * len(prompt) + answer + [IGNORED] * spare),
        }


def ask(model, tokenizer, question):
    prompt = ms.tensor([prompt_for(tokenizer, question)])
    # MindONE prints the time of each token.
    with contextlib.redirect_stdout(io.StringIO()):
        tokens = model.generate(
            input_ids=prompt, attention_mask=ms.ops.ones_like(prompt), max_new_tokens=16, do_sample=False
        )
    answer = tokenizer.decode(tokens[0, prompt.shape[1] :].tolist(), skip_special_tokens=True)
    print(question, "->", " ".join(answer.split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder")
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--graph", action="store_true", help="train in graph mode")
    parser.add_argument("--save", metavar="FOLDER", help="where to write the adapter")
    options = parser.parse_args()

    ms.set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=ms.float32)
    print("Before:")
    ask(model, tokenizer, next(iter(ANSWERS)))

    lora = LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=16, target_modules=["q_proj", "v_proj"])
    model = get_peft_model(model, lora)
    model.print_trainable_parameters()
    ms.set_context(mode=ms.GRAPH_MODE if options.graph else ms.PYNATIVE_MODE)
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            max_steps=options.steps,
            per_device_train_batch_size=len(ANSWERS),
            learning_rate=2e-3,
            save_strategy="no",
            log_level="error",
            report_to="none",
            remove_unused_columns=False,
            disable_tqdm=True,
            dataloader_pin_memory=False,
        )
        start = time.perf_counter()
        Trainer(Loss(model), arguments, train_dataset=list(examples(tokenizer))).train()
    ms.set_context(mode=ms.PYNATIVE_MODE)
    if options.save:
        model.save_pretrained(options.save)

    print(f"After {options.steps} steps in {time.perf_counter() - start:.0f} s:")
    for question in ANSWERS:
        ask(model.set_train(False), tokenizer, question)


if __name__ == "__main__":
    main()
