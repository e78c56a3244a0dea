PYTHON ?= python3
BIN := .venv/bin
# Real MindSpore needs NumPy 1, so each peer gets an environment of its own.
MINDSPORE_PYTHON ?= $(CURDIR)/.peers/mindspore/bin/python
JAX_PYTHON ?= $(CURDIR)/.peers/jax/bin/python
LIBRARIES := $(CURDIR)/.peers/libraries
DIFFUSERS := $(CURDIR)/.peers/diffusers
FORMERS := $(CURDIR)/.peers/formers
VISION_AND_SCIENCE := $(CURDIR)/.peers/vision-and-science
LATEST_MINDSPORE_PYTHON ?= $(CURDIR)/.peers/latest-mindspore/bin/python
AUDIO_AND_MOLECULES := $(CURDIR)/.peers/audio-and-molecules
MINDNLP := $(CURDIR)/.peers/mindnlp
export MINDSPORE_PYTHON JAX_PYTHON LIBRARIES DIFFUSERS FORMERS VISION_AND_SCIENCE AUDIO_AND_MOLECULES MINDNLP

.PHONY: demo demo-lora docs test lint coverage test-slow test-peer test-libraries test-triton gpu-check bench bench-real bench-small bench-libraries bench-sharded bench-limits bench-images bench-generate

demo: .venv/installed
	$(BIN)/zoospore run examples/train_lenet.py

demo-lora: .venv/installed $(LIBRARIES)
	PYTHONPATH=$(LIBRARIES) $(BIN)/zoospore run examples/finetune_lora.py $(ARGS)

# Two workers of one thread each: pools that spin would starve one another. Many tests start a Python,
# which with PYTHONDONTWRITEBYTECODE would compile the package again each time.
test: lint
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

docs: .venv/installed
	$(BIN)/mkdocs build

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

coverage: .venv/installed $(MINDSPORE_PYTHON) $(LATEST_MINDSPORE_PYTHON)
	OMP_NUM_THREADS=1 $(BIN)/python tools/conformance/measure.py $(MINDSPORE_PYTHON) $(LATEST_MINDSPORE_PYTHON) $(ARGS)

test-slow: .venv/installed
	$(BIN)/pytest -m slow

test-peer: .venv/installed $(MINDSPORE_PYTHON)
	$(BIN)/pytest -m peer

test-libraries: .venv/installed $(MINDSPORE_PYTHON) $(LIBRARIES) $(DIFFUSERS) $(FORMERS) $(VISION_AND_SCIENCE) \
		$(AUDIO_AND_MOLECULES) $(MINDNLP)
	$(BIN)/pytest -m libraries tests/libraries $(ARGS)

test-triton: .venv/installed
	$(BIN)/pip install --quiet --upgrade --no-deps --target .peers/triton triton==3.6.0
	PYTHONPATH=$(CURDIR)/.peers/triton $(BIN)/pytest -m triton $(ARGS)

# The project's environment may have a torch without CUDA, and a lent machine no network: PYTHON is used as it is.
gpu-check:
	$(PYTHON) tools/gpu_check.py $(ARGS)

bench bench-small bench-limits bench-generate: export PYTHONPATH := $(LIBRARIES)
bench-libraries: export PYTHONPATH := $(LIBRARIES):$(DIFFUSERS):$(VISION_AND_SCIENCE)
bench bench-real bench-small bench-libraries bench-sharded bench-limits bench-generate: export ZOOSPORE_STRICT := 1
bench: .venv/installed $(MINDSPORE_PYTHON) $(JAX_PYTHON) $(LIBRARIES)
	$(BIN)/python bench/compare.py $(ARGS)
	$(if $(ARGS),,$(BIN)/python bench/sharded.py step)

bench-real: .venv/installed
	$(BIN)/python bench/compare.py --suite real $(ARGS)

bench-small: .venv/installed $(MINDSPORE_PYTHON) $(JAX_PYTHON) $(LIBRARIES)
	$(BIN)/python bench/compare.py --suite small $(ARGS)

bench-libraries: .venv/installed $(MINDSPORE_PYTHON) $(LIBRARIES) $(DIFFUSERS) $(VISION_AND_SCIENCE)
	$(BIN)/python bench/compare.py --suite libraries $(ARGS)

bench-sharded: .venv/installed
	$(BIN)/python bench/sharded.py $(ARGS)

bench-limits: .venv/installed $(LIBRARIES)
	$(BIN)/python bench/limits.py $(ARGS)

bench-images: .venv/installed $(MINDSPORE_PYTHON)
	$(BIN)/python bench/images.py $(ARGS)

bench-generate: .venv/installed $(LIBRARIES)
	$(BIN)/python bench/generate.py $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(CURDIR)/.peers/mindspore/bin/python:
	python3.11 -m venv .peers/mindspore
	$@ -m pip install --quiet mindspore==2.7.1 scikit-learn tqdm || (rm -r .peers/mindspore; false)

$(CURDIR)/.peers/latest-mindspore/bin/python:
	python3.11 -m venv .peers/latest-mindspore
	$@ -m pip install --quiet mindspore==2.10.0 || (rm -r .peers/latest-mindspore; false)

$(CURDIR)/.peers/jax/bin/python:
	$(PYTHON) -m venv .peers/jax
	$@ -m pip install --quiet jax optax || (rm -r .peers/jax; false)

# MindSpore's Python reads these too, and has no OpenCV. MindYOLO imports the `pkg_resources` of old setuptools.
$(VISION_AND_SCIENCE): | .venv/installed
	$(BIN)/pip install --quiet --target $@.partial --no-deps mindyolo==0.5.0 mindocr==0.5.0 \
		mindflow-ascend==0.3.0 mindchemistry-ascend==0.2.0 addict albumentations==1.3.1 lmdb pyclipper \
		'opencv-python-headless<5' pycocotools qudida rapidfuzz seqeval 'setuptools<80' shapely six
	mv $@.partial $@

# MindAudio, MindSPONGE, and what they import that either Python lacks.
$(AUDIO_AND_MOLECULES): | .venv/installed
	$(BIN)/pip install --quiet --target $@.partial --no-deps mindaudio==0.3.0 mindsponge-gpu==1.0.0rc1 \
		biopython decorator easydict h5py Levenshtein mir_eval rapidfuzz sentencepiece six wget
	mv $@.partial $@

# MindNLP, with the versions of its time: later ones call what its `torch` lacks.
$(MINDNLP): | .venv/installed
	$(BIN)/pip install --quiet --target $@.partial --no-deps mindnlp==0.5.1 accelerate==1.10.1 \
		safetensors==0.6.2 ftfy wcwidth
	mv $@.partial $@

# Both Pythons read this folder, so it must not hold a NumPy: each has its own.
$(LIBRARIES): | .venv/installed
	$(BIN)/pip install --quiet --target $@.partial --no-deps mindcv==0.3.0 mindone==0.5.0
	$(BIN)/pip install --quiet --target $@.partial transformers==4.57.1 omegaconf
	rm -r $@.partial/numpy*
	mv $@.partial $@

# The references for MindONE's diffusers and peft; its own schedulers import trampoline.
$(DIFFUSERS): | .venv/installed
	$(BIN)/pip install --quiet --target $@.partial --no-deps diffusers==0.35.2 peft==0.17.1 \
		accelerate importlib_metadata psutil trampoline zipp
	mv $@.partial $@

# MindFormers and what it imports, beyond LIBRARIES and the project's own environment.
$(FORMERS): | .venv/installed
	$(BIN)/pip install --quiet --target $@.partial --no-deps mindformers==1.7.0 mindpet==1.0.4 astunparse \
		datasets==4.0.0 deprecated dill==0.3.8 ftfy jieba multiprocess==0.70.16 nltk==3.9.1 pandas psutil \
		pyarrow==19.0.0 pytz rouge_chinese setproctitle six tensorboardX tiktoken wcwidth wrapt xxhash
	mv $@.partial $@
